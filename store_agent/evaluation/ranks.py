"""Ranks hidden purchases under a model, a batch of customers at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from shared.arrays import Flags, Floats, Integers
from shared.factorization.native.threads import one_blas_thread
from shared.recipe.holdout import NO_ITEM, TILE_CUSTOMERS, Listed, rank_products, rank_scores
from shared.runtime.resources import cores
from store_agent.evaluation.split import Questions
from store_agent.model.contents import Model
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.everyone import lists_of
from store_agent.recommending.filtering import select
from store_agent.recommending.options import Filters

MAX_RIVALS = 1000
ROWS_AT_ONCE = 16
"""The batch of a model without factors. It is small, since each row takes a number for every customer."""


class DotProducts(NamedTuple):
    """A model whose scores are the dot products of a customer's row and an item's."""

    customer_factors: Floats
    item_factors: Floats


class Served(NamedTuple):
    """A Sidelight model, asked as a shop's pages ask it."""

    model: Model
    repeats: bool


Recommender = DotProducts | Served | Callable[[Integers], Floats]
"""Either of those, or a function from customers' rows to each one's score for every item."""


def rank_among_sold(recommender: Recommender, sold: Flags, questions: Questions, k: int = 0) -> Listed:
    """`rank` for a model that has only the `sold` items. The others tie for last and are never listed."""
    among_sold, known = rank(recommender, questions.renumbered(sold), k), sold[questions.items]
    rivals = len(sold) - questions.history - 1
    unbought = among_sold.rivals + 1
    ahead = np.where(known, among_sold.ahead, (unbought + rivals) / 2)
    lists = np.where(among_sold.lists == NO_ITEM, NO_ITEM, np.flatnonzero(sold)[among_sold.lists])
    return Listed(ahead, rivals, lists)


def rank(recommender: Recommender, questions: Questions, k: int = 0) -> Listed:
    """Where each hidden purchase ranks, and each customer's best `k` unbought items."""
    if isinstance(recommender, Served):
        with one_blas_thread():
            return _rank_served(recommender, questions, k)
    size = TILE_CUSTOMERS if isinstance(recommender, DotProducts) else ROWS_AT_ONCE

    def rank_batch(first: int) -> Listed:
        batch = questions[first : first + size]
        if isinstance(recommender, DotProducts):
            rows = recommender.customer_factors[batch.customers]
            return rank_products(rows, recommender.item_factors, batch.owned, batch.items, k)
        return rank_scores(recommender(batch.customers), batch.owned, batch.items, k)

    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        batches = [vars(listed).values() for listed in pool.map(rank_batch, range(0, len(questions), size))]
    return Listed(*map(np.concatenate, zip(*batches, strict=True)))


def _rank_served(served: Served, questions: Questions, k: int) -> Listed:
    """The lists are the product's own. A rank is estimated among a random `MAX_RIVALS` of the items."""
    model, count = served.model, len(served.model.item_ids)
    customers, owned = questions.customers, np.split(questions.owned.indices, questions.owned.indptr[1:-1])
    # On a learning curve, a customer has items that the model was not told of.
    untold = [np.setdiff1d(own, model.purchases_of(u)) for u, own in zip(customers, owned, strict=True)]
    lists = lists_of(model, customers, min(k, count), select(model, Filters(repeats=served.repeats)), untold)
    rng, shares = np.random.default_rng(0), np.full(len(questions), 0.5)
    for n, item in enumerate(questions.items):
        sample = np.setdiff1d(rng.choice(count, min(count, MAX_RIVALS), replace=False), [item, *owned[n]])
        if len(sample):
            scores = scorer_of(model).visitor(customers.item(n)).scores(np.append(sample, item))
            shares[n] = (np.sign(scores[:-1] - scores[-1]).mean() + 1) / 2
    rivals, padding = count - questions.history - 1, ((0, 0), (0, max(k - count, 0)))
    return Listed(shares * rivals, rivals, np.pad(lists.items, padding, constant_values=NO_ITEM))
