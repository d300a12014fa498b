"""The paper's test: hide one purchase per customer, then see where a model ranks it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Flags, Floats, Integers

SCORES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Holdout:
    training: csr_array
    """The purchases without the hidden ones, in the same shape."""
    customers: Integers
    """The test customers' rows, sorted."""
    items: Integers
    """The item hidden from each of them."""
    kept: Flags
    """Which purchases stayed, aligned with the original `indices`."""


@dataclass(frozen=True)
class Ranks:
    ahead: Floats
    """For each hidden item, how many rivals score higher. A tie counts half."""
    rivals: Integers
    """The number of other items that its customer has not bought."""

    @property
    def percentiles(self) -> Floats:
        """0 is best and chance is 0.5. Their mean is the paper's MPR (its section II-B)."""
        return np.where(self.rivals > 0, self.ahead / np.maximum(self.rivals, 1), 0.5)


def hide_one(
    purchases: csr_array, *, most: int, seed: int, least: int = 2, times: Integers | None = None
) -> Holdout:
    """Hide one purchase for each of at most `most` random customers who have `least` or more.

    It is a random one or, given `times` aligned with `purchases.indices`, a random one of the latest.
    """
    rng = np.random.default_rng(seed)
    counts = np.diff(purchases.indptr)
    customers = np.sort(rng.permutation(np.flatnonzero(counts >= max(least, 1)))[:most])
    if times is None:
        hidden = purchases.indptr[customers] + rng.integers(counts[customers])
    else:
        order = np.lexsort((rng.random(purchases.nnz), times, np.repeat(np.arange(len(counts)), counts)))
        hidden = order[purchases.indptr[customers + 1] - 1]
    kept = np.ones(purchases.nnz, bool)
    kept[hidden] = False
    starts = (purchases.indptr - np.searchsorted(hidden, purchases.indptr)).astype(purchases.indptr.dtype)
    training = csr_array((purchases.data[kept], purchases.indices[kept], starts), shape=purchases.shape)
    return Holdout(training, customers, purchases.indices[hidden], kept)


def rank_scores(scores: Floats, owned: csr_array, items: Integers) -> Ranks:
    """Rank `items[r]` in row r of `scores`, among the items that row r of `owned` lacks."""
    rows = np.arange(len(items))
    target = scores[rows, items]
    # Row by row, NumPy counts flags with vector instructions; along an axis it does not.
    halves = np.array(
        [
            np.count_nonzero(row > at) + np.count_nonzero(row >= at)
            for row, at in zip(scores, target, strict=True)
        ]
    )
    counts = np.diff(owned.indptr)
    owners = np.repeat(rows, counts)
    bought, at = scores[owners, owned.indices], target[owners]
    owned_halves = np.bincount(owners, 1.0 * (bought > at) + (bought >= at), len(items))
    return Ranks((halves - owned_halves - 1) / 2, scores.shape[1] - counts - 1)


def rank_hidden(customer_factors: Floats, item_factors: Floats, holdout: Holdout) -> Ranks:
    """Rank every hidden item by the dot products of two factor matrices."""
    owned = holdout.training[holdout.customers]
    ahead, rivals = np.empty(len(holdout.items)), np.empty(len(holdout.items), np.int64)
    step = max(64, SCORES_AT_ONCE // max(len(item_factors), 1))
    for start in range(0, len(ahead), step):
        part = slice(start, start + step)
        scores = customer_factors[holdout.customers[part]] @ item_factors.T
        ranks = rank_scores(scores, owned[part], holdout.items[part])
        ahead[part], rivals[part] = ranks.ahead, ranks.rivals
    return Ranks(ahead, rivals)
