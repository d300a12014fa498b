"""Exact top-n that scores few items in full.

Items are sorted by length, cut into blocks and rounded to 8 bits; a query is rounded to 16. With
q = s c + e for an item and p = t d + f for the query, Cauchy-Schwarz gives

    p . q <= |p| |q|                                  (ends the search: later items are shorter)
    p . q <= s t (c . d) + |p| |e| + |f| (|q| + |e|)  (passes over an item)

An item is scored in full only if both bounds reach the n-th best score so far, so none is missed.
"""

from typing import Any, NamedTuple

import numpy as np

from shared.arrays import Factors, Flags, Floats, Integers
from shared.jit import cached_njit
from store_agent.ranking.simd import BLOCK, lowest_bit, mark_reaching

GROUP = 6
"""Queries that share one pass over the items."""
_QUERY_STEPS = 8191  # times 127, times 1,024 factors, stays below _OUT_OF_REACH
_OUT_OF_REACH = 2.0**30
_ROUNDING = 1e-6  # of |p| |q|: covers the float32 steps here, and the rounding of a score


class Screen(NamedTuple):
    """The items' rows, and their rounded copy in order of length."""

    factors: Factors
    column_scales: Floats
    """Items are divided by these and queries multiplied, so that a bias column does not use up the 8 bits."""
    order: Integers
    codes: Integers
    bounds: Floats
    """For each block: 1 / s, the largest |q| and the largest |e|."""


def build_screen(factors: Factors) -> Screen:
    """Sorts and rounds the rows for `search`."""
    items, width = factors.shape
    column_scales = np.sqrt(np.square(factors, dtype=np.float64).mean(axis=0))
    column_scales[column_scales == 0] = 1
    scaled = (factors / column_scales).astype(np.float32)
    lengths = np.linalg.norm(scaled, axis=1)
    order = np.argsort(-lengths, kind="stable").astype(np.int32)
    blocks = np.pad(scaled[order], ((0, -items % BLOCK), (0, width % 2))).reshape(
        -(-items // BLOCK), BLOCK, -1
    )
    steps = np.maximum(np.abs(blocks).max(axis=(1, 2), keepdims=True) / 127, 1e-15)
    codes = np.rint(blocks / steps)
    # The floors cover values whose squares are too small for float32.
    longest = lengths[order[::BLOCK]] + 1e-15
    errors = np.linalg.norm(blocks - codes * steps, axis=2).max(axis=1) + 1e-15
    paired = codes.astype(np.int8).reshape(len(blocks), BLOCK, -1, 2).transpose(0, 2, 1, 3)
    bounds = np.column_stack(
        [1 / steps.ravel().astype(np.float64), longest * (1 + 1e-4), errors * (1 + 1e-4)]
    )
    return Screen(factors, column_scales, order, np.ascontiguousarray(paired), bounds)


@cached_njit(nogil=True)
def search(
    factors: Factors,
    column_scales: Floats,
    order: Integers,
    codes: Integers,
    bounds: Floats,
    queries: Factors,
    owned_starts: Integers,
    owned_items: Integers,
    allowed: Flags,
    count: int,
) -> tuple[Integers, Factors]:
    """Each query's best `count` allowed items that it does not own; -1 and -inf where they run out."""
    best = np.full((len(queries), count), -1, np.int32)
    scores = np.full((len(queries), count), -np.inf, np.float32)
    rounded = np.zeros((GROUP, 2 * codes.shape[1]), np.int16)
    lengths, errors, inverse_steps, to_beat = np.zeros((4, GROUP))
    floors, marks = np.zeros(GROUP, np.int32), np.zeros(GROUP, np.uint32)
    for first in range(0, len(queries), GROUP):
        rows = min(GROUP, len(queries) - first)
        to_beat[:] = np.inf
        for row in range(rows):
            lengths[row], errors[row], inverse_steps[row] = _round(
                queries[first + row], column_scales, rounded[row]
            )
            to_beat[row] = -np.inf
        for block in range(len(codes)):
            inverse_step, longest, error = bounds[block, 0], bounds[block, 1], bounds[block, 2]
            hopeful = False
            for row in range(rows):
                hopeful |= lengths[row] * longest >= to_beat[row]
                slack = lengths[row] * error + errors[row] * (longest + error)
                floor = (to_beat[row] - slack) * inverse_step * inverse_steps[row] - 1
                floors[row] = min(max(floor, -_OUT_OF_REACH), _OUT_OF_REACH)
            if not hopeful:
                break
            if rows == 1:
                marked = mark_reaching(codes, block, rounded, floors, marks, 1)
            else:
                marked = mark_reaching(codes, block, rounded, floors, marks, GROUP)
            for row in range(rows if marked else 0):
                query, mark = first + row, np.int64(marks[row])
                while mark:
                    place = block * BLOCK + lowest_bit(mark)
                    mark &= mark - 1
                    if place >= len(order) or not allowed[order[place]]:
                        continue
                    item = order[place]
                    score = _score(queries, query, factors, item)
                    if score >= to_beat[row] and not _owns(owned_starts, owned_items, query, item):
                        _insert(best, scores, query, item, score)
                        # A score too small for float32 rounds up by more than _ROUNDING allows for.
                        to_beat[row] = np.float64(scores[query, count - 1]) - 1e-44
    return best, scores


@cached_njit()
def _round(query: Factors, column_scales: Floats, rounded: Integers) -> tuple[float, float, float]:
    """Fill in d, and return |p|, |f| and 1 / t."""
    scaled = query * column_scales
    step = max(np.abs(scaled).max() / _QUERY_STEPS, 1e-150)
    length = error = 0.0
    for column, value in enumerate(scaled):
        rounded[column] = np.rint(value / step)
        length += value**2
        error += (value - rounded[column] * step) ** 2
    return length**0.5, error**0.5 + _ROUNDING * length**0.5, 1 / step


@cached_njit(fastmath={"reassoc", "contract"})
def _score(queries: Factors, query: int, factors: Factors, item: int) -> Any:
    total = np.float64(0)
    for column in range(factors.shape[1]):
        total += np.float64(queries[query, column]) * np.float64(factors[item, column])
    return np.float32(total)


@cached_njit(inline="always")
def _owns(starts: Integers, items: Integers, query: int, item: int) -> Any:
    low, high = starts[query], starts[query + 1]
    place = low + np.searchsorted(items[low:high], item)
    return place < high and items[place] == item


@cached_njit(inline="always")
def _insert(best: Integers, scores: Factors, query: int, item: int, score: float) -> None:
    for place in range(best.shape[1] - 1, -1, -1):
        if scores[query, place] > score or (scores[query, place] == score and best[query, place] < item):
            break
        if place + 1 < best.shape[1]:
            best[query, place + 1], scores[query, place + 1] = best[query, place], scores[query, place]
        best[query, place], scores[query, place] = item, score
