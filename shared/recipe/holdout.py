"""The paper's test: hide one purchase per customer, then see where a model ranks it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np
from numba import types
from scipy.sparse import csr_array

from shared.arrays import Factors, Flags, Floats, Integers
from shared.factorization.native.jit import Indices, Matrix, Offsets, Vector, compiled

NO_ITEM = -1
TILE_CUSTOMERS, TILE_ITEMS = 256, 512
"""So many scores are made and counted at once, without leaving the processor's cache."""
STRETCH = 128
"""Items that are passed over together if none of them belongs on a list."""

type Count = Annotated[int, types.int64]


@dataclass(frozen=True)
class Holdout:
    """Purchases split into those to train on and one hidden item for each test customer."""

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
    """Where a model ranked the hidden items."""

    ahead: Floats
    """For each hidden item, how many rivals score higher. A tie counts half."""
    rivals: Integers
    """The number of other items that its customer has not bought."""

    @property
    def percentiles(self) -> Floats:
        """0 is best and chance is 0.5. Their mean is the paper's MPR (its section II-B)."""
        return np.where(self.rivals > 0, self.ahead / np.maximum(self.rivals, 1), 0.5)


@dataclass(frozen=True)
class Listed(Ranks):
    """The ranks of the hidden items, together with each customer's top items."""

    lists: Integers
    """Each customer's best k unbought items, by score and then by number; `NO_ITEM` where fewer remain."""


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


def rank_scores(scores: Floats, owned: csr_array, items: Integers, k: int = 0) -> Listed:
    """Rank `items[r]` in row r of `scores`, among the items that row r of `owned` lacks, in float32."""
    tile = np.array(scores, np.float32, order="C")
    return _rank([tile], tile[np.arange(len(items)), items], owned, items, k)


def rank_products(
    rows: Floats, item_factors: Floats, owned: csr_array, items: Integers, k: int = 0
) -> Listed:
    """`rank_scores` of `rows @ item_factors.T`, for up to `TILE_CUSTOMERS` rows."""
    rows, factors = np.asarray(rows, np.float32), np.asarray(item_factors, np.float32)
    tile = np.empty((len(rows), TILE_ITEMS), np.float32)

    def scored(part: Factors) -> Factors:
        # One shape throughout: BLAS adds in another order for another, which would part equal items.
        whole = part if len(part) == TILE_ITEMS else np.resize(part, (TILE_ITEMS, part.shape[1]))
        return np.matmul(rows, np.ascontiguousarray(whole).T, out=tile)

    targets = scored(factors[items]).diagonal().copy()
    tiles = (scored(factors[first : first + TILE_ITEMS]) for first in range(0, len(factors), TILE_ITEMS))
    return _rank(tiles, targets, owned, items, k)


def _rank(tiles: Iterable[Factors], targets: Factors, owned: csr_array, items: Integers, k: int) -> Listed:
    """`tiles` lie side by side, and are overwritten. Columns past the last item are ignored."""
    count, catalog = owned.shape
    if (
        len(targets) != count
        or len(items) != count
        or (count and not 0 <= items.min() <= items.max() < catalog)
    ):
        raise ValueError("Each row needs its purchases and one item.")  # the kernel checks no bounds
    owned = owned.sorted_indices()
    bought, hidden = owned.indices.astype(np.int32), items.astype(np.int32)
    cursors, ends = owned.indptr[:-1].astype(np.int64), owned.indptr[1:].astype(np.int64)
    halves, first = np.zeros(count, np.int64), 0
    lists, listed = np.full(count * k, NO_ITEM, np.int32), np.full((count, k), -np.inf, np.float32)
    for tile in tiles:
        end = min(first + tile.shape[1], catalog)
        _kernel()(tile, first, end, targets, hidden, bought, cursors, ends, halves, lists, listed)
        first = end
    return Listed((halves - 1) / 2, catalog - np.diff(owned.indptr) - 1, lists.reshape(count, k))


@cache
def _kernel() -> Callable[..., None]:
    return compiled(_sift, STRETCH)


def _sift(
    tile: Matrix,
    first: Count,
    end: Count,
    targets: Vector,
    hidden: Indices,
    bought: Indices,
    cursors: Offsets,
    ends: Offsets,
    halves: Offsets,
    lists: Indices,
    listed: Matrix,
) -> None:
    """Take in the scores of items `first` to `end`: two halves for each above the target, one for a tie."""
    k = listed.shape[1]
    for row in range(len(tile)):
        scores, target = tile[row, : end - first], targets[row]
        if first <= hidden[row] < end:
            scores[hidden[row] - first] = target
        while cursors[row] < ends[row] and bought[cursors[row]] < end:
            scores[bought[cursors[row]] - first] = np.nan  # fails every comparison
            cursors[row] += 1
        total = np.int32(0)
        for at in range(len(scores)):
            total = np.int32(total + np.int32(scores[at] > target) + np.int32(scores[at] >= target))
        halves[row] += total
        for start in range(0, len(scores) if k else 0, STRETCH):
            stretch, floor, reached = scores[start : start + STRETCH], listed[row, k - 1], False
            for at in range(len(stretch)):
                reached |= stretch[at] > floor
            for at in range(len(stretch) if reached else 0):
                if stretch[at] > floor:
                    index = k - 1
                    while index and listed[row, index - 1] < stretch[at]:
                        listed[row, index] = listed[row, index - 1]
                        lists[row * k + index] = lists[row * k + index - 1]
                        index -= 1
                    listed[row, index], lists[row * k + index] = stretch[at], first + start + at
                    floor = listed[row, k - 1]
