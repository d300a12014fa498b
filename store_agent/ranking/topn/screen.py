"""Exact top-n that scores few items in full.

Items are put in order, cut into blocks and rounded to 8 bits; a query is rounded to 16. With
q = s c + e for an item and p = t d + f for the query, Cauchy-Schwarz gives

    p . q <= s t (c . d) + |p| |e| + |f| (|q| + |e|)

A whole block is passed over by a cheaper bound: the first few columns at the ends of their ranges in the
block, plus |p| |q| over the others. An item is scored in full only if both bounds, with its boost, reach
the n-th best score so far. So none is missed.

Both bounds are tighter for short vectors, so they are taken after a `Shift`.
"""

from typing import Any, NamedTuple

import numpy as np

from shared.arrays import Factors, Flags, Floats, Integers
from shared.runtime.jit import cached_njit
from store_agent.ranking.topn.simd import BLOCK, lowest_bit, mark_reaching

GROUP = 6
"""Queries that share one pass over the items."""
FEW_ALLOWED = 0.04
"""If filters leave a smaller share of the items, it pays to mark the allowed ones in each block first."""
_QUERY_STEPS = 8191  # times 127, times 1,024 factors, stays below _OUT_OF_REACH
_OUT_OF_REACH = 2.0**30
_ROUNDING = 1e-6  # of |p| |q|: covers the float32 steps here, and the rounding of a score

Boosts = tuple[Integers, Integers, Factors]
"""The starts, items and amounts of an `index.Boosts`."""


class Shift(NamedTuple):
    """Moves what most queries have in common into one column, and leaves each dot product as it is:

        p . q = (p - p[lead] usual) . q' + p . centre

    where q' is q - centre, with `usual . (q - centre)` added to its column `lead`.
    """

    lead: int
    usual: Floats
    """The mean query over its value in `lead`, and 0 in that column."""
    centre: Floats
    margins: Floats
    """The dot product of these with |p| covers the rounding of q'."""


class Screen(NamedTuple):
    """The items' rows, and their rounded copy in the order of the search."""

    factors: Factors
    shift: Shift
    column_scales: Floats
    """Items are divided by these and queries multiplied, so that a bias column does not use up the 8 bits."""
    order: Integers
    places: Integers
    """Where each item comes in `order`."""
    codes: Integers
    bounds: Floats
    """Four rows, by block: 1 / s, and the largest |q|, |e|, and |q| without the first columns."""
    ranges: Factors
    """For each of the first columns, two rows: its least and its greatest value in each block."""


def build_screen(factors: Factors, queries: Factors | None, terms: int) -> Screen:
    """Sorts the rows by their score for the mean of `queries`, or else by length, and rounds them.

    `terms` counts the first columns, in which items of like scores have like values.
    """
    items, width = factors.shape
    total = np.zeros(width) if queries is None else queries.sum(axis=0, dtype=np.float64)
    lead, usual, centre, _ = shift = _find_shift(factors, total, terms)
    if queries is None:
        priority = np.linalg.norm(factors / _column_scales(factors), axis=1)
    else:
        priority = np.einsum("ij,j->i", factors, total)
    order = np.argsort(-priority, kind="stable").astype(np.int32)
    places = np.argsort(order).astype(np.int32)
    # In place where possible: these arrays are as large as the vectors.
    blocks = np.zeros((items + -items % BLOCK, width + width % 2), np.float32)
    rows = blocks[:items, :width]
    rows[places] = factors
    rows -= centre
    rows[:, lead] += np.einsum("ij,j->i", rows, usual)
    firsts = np.arange(0, items, BLOCK)
    ends = [end.reduceat(rows[:, :terms], firsts).T for end in (np.minimum, np.maximum)]
    ranges = np.ascontiguousarray(np.stack(ends, 1))
    column_scales = _column_scales(rows)
    rows /= column_scales
    blocks = blocks.reshape(-1, BLOCK, blocks.shape[1])
    longest, longest_rest = _longest(blocks), _longest(blocks[:, :, terms:])
    steps, codes = _round_blocks(blocks)
    paired = codes.reshape(len(blocks), BLOCK, -1, 2).transpose(0, 2, 1, 3)
    bounds = np.stack([1 / steps.astype(np.float64), longest, _longest(blocks), longest_rest])
    return Screen(factors, shift, column_scales, order, places, np.ascontiguousarray(paired), bounds, ranges)


def _find_shift(factors: Factors, total: Floats, terms: int) -> Shift:
    """Centres the first columns, and leads with the one in which a sum of typical queries is largest."""
    lead = int(total[: terms or 1].argmax())
    usual = (total / (total[lead] or np.inf)).clip(-1, 1)
    usual[lead] = 0
    centre = np.zeros(len(total))
    centre[:terms] = factors[:, :terms].mean(axis=0, dtype=np.float64)
    margins = _ROUNDING * np.maximum(factors.max(axis=0), -factors.min(axis=0), dtype=np.float64) + 1e-44
    margins[lead] += margins @ abs(usual)
    return Shift(lead, usual, centre, margins)


def _column_scales(rows: Factors) -> Floats:
    """The root mean square of each column, or 1 for a column of zeros."""
    scales = np.sqrt(np.einsum("ij,ij->j", rows, rows, dtype=np.float64) / len(rows))
    return np.asarray(scales + (scales == 0))


@cached_njit()
def _round_blocks(blocks: Factors) -> tuple[Factors, Integers]:
    """Return s and c, and leave e in `blocks`."""
    steps, codes = np.empty(len(blocks), np.float32), np.empty(blocks.shape, np.int8)
    for at, block in enumerate(blocks):
        steps[at] = max(np.abs(block).max() / 127, 1e-15)
        codes[at] = np.rint(block / steps[at])
        block -= codes[at] * steps[at]
    return steps, codes


def _longest(blocks: Factors) -> Floats:
    """At least the length of each block's longest row, even where its squares are too small for float32."""
    return np.asarray((np.sqrt(np.vecdot(blocks, blocks)).max(axis=1) + 1e-15) * (1 + 1e-4))


def search(
    screen: Screen, queries: Factors, boosts: Boosts, allowed: Flags, count: int
) -> tuple[Integers, Factors]:
    """Each query's best `count` allowed items and their scores; -1 and -inf where they run out."""
    are_few = np.count_nonzero(allowed) < FEW_ALLOWED * len(allowed)
    few = np.flatnonzero(allowed) if are_few else np.zeros(0, np.int64)
    return _search(screen, queries, boosts, allowed, few, count)


@cached_njit(nogil=True)
def _search(
    screen: Screen, queries: Factors, boosts: Boosts, allowed: Flags, few: Integers, count: int
) -> tuple[Integers, Factors]:
    factors, (lead, usual, centre, margins), column_scales, order, places, codes, bounds, ranges = screen
    boost_starts, boost_items, boost_amounts = boosts
    best = np.full((len(queries), count), -1, np.int32)
    scores = np.full((len(queries), count), -np.inf, np.float32)
    rounded = np.zeros((GROUP, 2 * codes.shape[1]), np.int16)
    lengths, errors, inverse_steps, offsets, to_beat, slacks = np.zeros((6, GROUP))
    floors, marks = np.zeros(GROUP, np.int32), np.zeros(GROUP, np.uint32)
    products = np.zeros((GROUP, BLOCK), np.int32)
    added = np.zeros((min(GROUP, len(queries)), len(order)), np.float32)
    most_added, ceilings = np.empty((2, len(added), len(codes)))
    # A bit for each item of a block that may be allowed.
    masks = np.full(len(codes), 0 if len(few) else 2**BLOCK - 1)
    for item in few:
        masks[places[item] // BLOCK] |= 1 << places[item] % BLOCK
    for first in range(0, len(queries), GROUP):
        rows = min(GROUP, len(queries) - first)
        most_added[:], to_beat[:] = 0, -np.inf
        for row in range(rows):
            query = first + row
            shifted = queries[query] - queries[query, lead] * usual
            offsets[row] = np.sum(queries[query] * centre + np.abs(queries[query]) * margins)
            scaled = shifted * column_scales
            lengths[row], errors[row], inverse_steps[row] = _round(scaled, rounded[row])
            _bound_blocks(shifted, scaled, bounds, ranges, ceilings[row])
            for boost in range(boost_starts[query], boost_starts[query + 1]):
                place = places[boost_items[boost]]
                added[row, place] += boost_amounts[boost]
                most_added[row, place // BLOCK] = max(most_added[row, place // BLOCK], added[row, place])
        for block in range(len(codes)):
            for row in range(rows):
                if ceilings[row, block] + most_added[row, block] >= to_beat[row]:
                    break
            else:
                continue
            # One or two items are scored in full sooner than their block is screened.
            mask = masks[block]
            others = mask & (mask - 1)
            screened = others & (others - 1) != 0
            inverse_step, longest, error = bounds[0, block], bounds[1, block], bounds[2, block]
            if screened:
                for row in range(rows):
                    slacks[row] = lengths[row] * error + errors[row] * (longest + error)
                    needed = to_beat[row] - most_added[row, block] - slacks[row]
                    floor = needed * inverse_step * inverse_steps[row] - 1
                    floors[row] = min(max(floor, -_OUT_OF_REACH), _OUT_OF_REACH)
                if rows == 1:
                    marked = mark_reaching(codes, block, rounded, floors, marks, products, 1)
                else:
                    marked = mark_reaching(codes, block, rounded, floors, marks, products, GROUP)
                if not marked:
                    continue
            for row in range(rows):
                query = first + row
                mark = mask & np.int64(marks[row]) if screened else mask
                while mark:
                    bit = lowest_bit(mark)
                    place, mark = block * BLOCK + bit, mark & (mark - 1)
                    if place >= len(order):
                        break
                    # The floor allowed for the block's largest boost. This item's own may be far smaller.
                    needed = to_beat[row] - added[row, place] - slacks[row]
                    if screened and products[row, bit] < needed * inverse_step * inverse_steps[row] - 1:
                        continue
                    item = order[place]
                    if not allowed[item]:
                        continue
                    score = np.float32(_dot(queries, query, factors, item) + added[row, place])
                    if _beats(score, item, scores[query, 0], best[query, 0]):
                        _replace_worst(best, scores, query, count, item, score)
                        # A lower sum can still round up to the worst score, and win the tie.
                        worst = np.float64(scores[query, 0])
                        to_beat[row] = worst - abs(worst) * 2.0**-23 - 1e-44 - offsets[row]
        for row in range(rows):
            query = first + row
            for boost in range(boost_starts[query], boost_starts[query + 1]):
                added[row, places[boost_items[boost]]] = 0
            for last in range(count - 1, 0, -1):  # heapsort
                item, score = best[query, last], scores[query, last]
                best[query, last], scores[query, last] = best[query, 0], scores[query, 0]
                _replace_worst(best, scores, query, last, item, score)
    return best, scores


@cached_njit()
def _bound_blocks(query: Floats, scaled: Floats, bounds: Floats, ranges: Factors, ceilings: Floats) -> None:
    """Fill in the cheap bound on the dot products in each block. These loops compile to vector code."""
    rest, rounding = np.sqrt(np.sum(scaled[len(ranges) :] ** 2)), _ROUNDING * np.sqrt(np.sum(scaled**2))
    for block in range(len(ceilings)):
        ceilings[block] = rest * bounds[3, block] + rounding * bounds[1, block]
    for term in range(len(ranges)):
        weight, ends = np.float64(query[term]), ranges[term, int(query[term] > 0)]
        for block in range(len(ceilings)):
            ceilings[block] += weight * ends[block]


@cached_njit()
def _round(scaled: Floats, rounded: Integers) -> tuple[float, float, float]:
    """Fill in d, and return |p|, |f| and 1 / t."""
    step = max(np.abs(scaled).max() / _QUERY_STEPS, 1e-150)
    length = error = 0.0
    for column, value in enumerate(scaled):
        rounded[column] = np.rint(value / step)
        length += value**2
        error += (value - rounded[column] * step) ** 2
    return length**0.5, error**0.5 + _ROUNDING * length**0.5, 1 / step


@cached_njit(fastmath={"reassoc", "contract"})
def _dot(queries: Factors, query: int, factors: Factors, item: int) -> Any:
    total = np.float64(0)
    for column in range(factors.shape[1]):
        total += np.float64(queries[query, column]) * np.float64(factors[item, column])
    return total


@cached_njit()
def _beats(score: Any, item: int, other_score: Any, other_item: int) -> Any:
    return score > other_score or (score == other_score and item < other_item)


@cached_njit()
def _replace_worst(best: Integers, scores: Factors, query: int, size: int, item: int, score: Any) -> None:
    """The first `size` places of the query's row are a binary heap, with the worst item at its root."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _beats(
            scores[query, child], best[query, child], scores[query, child + 1], best[query, child + 1]
        ):
            child += 1
        if not _beats(score, item, scores[query, child], best[query, child]):
            break
        best[query, place], scores[query, place] = best[query, child], scores[query, child]
        place = child
    best[query, place], scores[query, place] = item, score
