"""Ranks hidden purchases under a model, a batch of customers at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from shared.arrays import Flags, Floats, Integers
from shared.factorization.native.threads import one_blas_thread
from shared.recipe.holdout import NO_ITEM, TILE_CUSTOMERS, Listed, rank_products, rank_scores
from shared.resources import cores
from store_agent.evaluation.split import Questions

ROWS_AT_ONCE = 16
"""The batch of a model without factors. It is small, since each row takes a number for every customer."""


class DotProducts(NamedTuple):
    customer_factors: Floats
    item_factors: Floats


Scorer = DotProducts | Callable[[Integers], Floats]
"""A model: two factor matrices, or a function from customers' rows to each one's score for every item."""


def rank_among_sold(scorer: Scorer, sold: Flags, questions: Questions, k: int = 0) -> Listed:
    """`rank` for a model that has only the `sold` items. The others tie for last and are never listed."""
    among_sold, known = rank(scorer, questions.renumbered(sold), k), sold[questions.items]
    rivals = len(sold) - questions.history - 1
    unbought = among_sold.rivals + 1
    ahead = np.where(known, among_sold.ahead, (unbought + rivals) / 2)
    lists = np.where(among_sold.lists == NO_ITEM, NO_ITEM, np.flatnonzero(sold)[among_sold.lists])
    return Listed(ahead, rivals, lists)


def rank(scorer: Scorer, questions: Questions, k: int = 0) -> Listed:
    """Where each hidden purchase ranks, and each customer's best `k` unbought items."""
    size = TILE_CUSTOMERS if isinstance(scorer, DotProducts) else ROWS_AT_ONCE

    def rank_batch(first: int) -> Listed:
        batch = questions[first : first + size]
        if isinstance(scorer, DotProducts):
            rows = scorer.customer_factors[batch.customers]
            return rank_products(rows, scorer.item_factors, batch.owned, batch.items, k)
        return rank_scores(scorer(batch.customers), batch.owned, batch.items, k)

    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        batches = [vars(listed).values() for listed in pool.map(rank_batch, range(0, len(questions), size))]
    return Listed(*map(np.concatenate, zip(*batches, strict=True)))
