"""Puts the questions to a model, a batch of customers at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from shared.arrays import Flags, Floats, Integers
from shared.recipe.ranking import rank_scores
from shared.spread import cores
from store_agent.evaluation.split import Questions

SCORES_AT_ONCE = 2**23
NO_ITEM = -1

Result = TypeVar("Result")
Scorer = Callable[[Integers], Floats]
"""A model: from customers' rows to a new array with each one's score for every item."""


@dataclass(frozen=True)
class Answers:
    percentiles: Floats
    """Where each hidden purchase ranked: 0 is the top and 0.5 is chance."""
    lists: Integers
    """Each customer's best k unbought items, best first; `NO_ITEM` where fewer remain."""


def dot_products(customer_factors: Floats, item_factors: Floats) -> Scorer:
    return lambda customers: customer_factors[customers] @ item_factors.T


def unsold_last(scorer: Scorer, sold: Flags) -> Scorer:
    """Widen a model of the sold items to the whole catalog. The others tie for last and are never listed."""
    columns = np.maximum(np.cumsum(sold) - 1, 0)
    unsold = np.flatnonzero(~sold)

    def score(customers: Integers) -> Floats:
        scores: Floats = scorer(customers).take(columns, axis=1)
        scores[:, unsold] = -np.inf
        return scores

    return score


def percentiles(scorer: Scorer, questions: Questions) -> Floats:
    def rank(batch: Questions) -> Floats:
        return rank_scores(scorer(batch.customers), batch.owned, batch.items).percentiles

    return np.concatenate(_in_batches(rank, questions))


def answer(scorer: Scorer, questions: Questions, k: int) -> Answers:
    def rank_and_list(batch: Questions) -> tuple[Floats, Integers]:
        scores = scorer(batch.customers)
        ranks = rank_scores(scores, batch.owned, batch.items)
        scores[batch.owned.nonzero()] = -np.inf
        return ranks.percentiles, best_columns(scores, k)

    return Answers(*map(np.concatenate, zip(*_in_batches(rank_and_list, questions), strict=True)))


def best_columns(scores: Floats, k: int) -> Integers:
    """The k highest finite entries of each row, best first. Of tied columns, the first wins."""
    best = np.full((len(scores), k), NO_ITEM)
    # The k-th highest of some blocks' maxima is a floor that few entries but the best k reach.
    blocks = np.maximum.reduceat(scores, np.arange(0, scores.shape[1], max(1, scores.shape[1] // (8 * k))), 1)
    floors = np.maximum(np.sort(blocks)[:, -min(k, blocks.shape[1])], np.finfo(scores.dtype).min)
    for chosen, row, floor in zip(best, scores, floors, strict=True):
        contenders = np.flatnonzero(row >= floor)
        winners = contenders[np.argsort(-row[contenders], kind="stable")[:k]]
        chosen[: len(winners)] = winners
    return best


def _in_batches(work: Callable[[Questions], Result], questions: Questions) -> list[Result]:
    size = int(np.clip(SCORES_AT_ONCE // questions.owned.shape[1], 16, 256))
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(lambda at: work(questions[at : at + size]), range(0, len(questions), size)))
