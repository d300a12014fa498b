"""The two sweeps. Each point trains the joined and the store-only model again, on fewer purchases."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shared.arrays import Integers
from shared.errors import UnreachableError
from shared.progress import Progress
from store_agent.evaluation.metrics import Marks, compare
from store_agent.evaluation.results import ALONE, JOINED, Curves, Point
from store_agent.evaluation.split import Split, buyers, keeping_pairs, select
from store_agent.partnership.refusals import RefusedError

COVERAGES = (0.8, 0.6, 0.45, 0.3, 0.2, 0.1)
"""With the whole catalog, these make the paper's seven thresholds (its section IV-B)."""
HISTORY_SHARES = (0.75, 0.5, 0.25, 0.1)

Retrain = Callable[[Split], dict[str, Marks]]
"""Trains both models for a test, and marks their answers."""


def sweep(test: Split, whole: dict[str, Marks], retrain: Retrain, seed: int, progress: Progress) -> Curves:
    """`whole` holds the marks of the models that saw everything, which start both curves."""
    orders = test.visible

    def point(marks: dict[str, Marks], share: float, least_buyers: int = 0) -> Point:
        group = compare(f"{share:.0%}", {model: marks[model] for model in (JOINED, ALONE)}, ALONE, seed)
        return Point(**vars(group), share=share, least_buyers=least_buyers)

    coverage, learning, cut_short = [point(whole, 1.0)], [point(whole, 1.0)], ""
    counts = buyers(orders.purchases)
    # One draw for all shares, so that each smaller history is part of the larger ones.
    draws = np.random.default_rng(seed).permutation(orders.purchases.nnz) / orders.purchases.nnz
    try:
        for done, least in enumerate(thresholds(counts)):
            progress("Drawing the coverage curve", done / len(COVERAGES))
            stocked = counts >= least
            asked = test[stocked[test.questions.items]]
            if len(asked.questions):
                fewer, questions = select(orders, items=stocked), asked.questions.renumbered(stocked)
                marks = retrain(Split(fewer, questions, asked.hidden[:, stocked], test.cut))
                coverage.append(point(marks, float(stocked.mean()), least))
        for done, share in enumerate(HISTORY_SHARES):
            progress("Drawing the learning curve", done / len(HISTORY_SHARES))
            learning.append(
                point(retrain(replace(test, visible=keeping_pairs(orders, draws < share))), share)
            )
    except (RefusedError, UnreachableError) as failure:
        cut_short = str(failure)
    return Curves(tuple(reversed(coverage)), tuple(reversed(learning)), cut_short)


def thresholds(counts: Integers) -> list[int]:
    """Rising least numbers of buyers, each of which drops more items but leaves two or more."""
    levels, items = np.unique(counts, return_counts=True)
    left = np.cumsum(items[::-1])[::-1]
    chosen = [0]
    for coverage in COVERAGES:
        chosen.append(max(chosen[-1] + 1, int(np.abs(left - coverage * len(counts)).argmin())))
    return [int(levels[at]) for at in chosen[1:] if at < len(levels) and left[at] >= 2]
