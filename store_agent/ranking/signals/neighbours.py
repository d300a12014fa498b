"""Each item's strongest neighbours: by shared buyers, by sequence, by order and by words."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from shared.arrays import Factors, Flags, Floats, Integers
from shared.runtime.jit import cached_njit
from shared.runtime.resources import cores
from store_agent.model import ragged
from store_agent.orders.groups import in_order
from store_agent.ranking.signals.past import Past, faded

NEIGHBOURS = 30
MAX_WALKS = 300
"""An item's neighbours are counted from at most so many of its purchases, the latest."""


class _Walks(NamedTuple):
    """Each item has some walks, and each walk passes a stretch of the entries."""

    starts: Integers
    firsts: Integers
    ends: Integers
    weights: Factors
    ages: Factors


def all_tables(
    past: Past, terms: csr_array, promise: Floats, wanted: Flags, carts: bool
) -> tuple[Integers, Integers, Factors]:
    """The starts, items and strengths of the lists of `weights.TABLES`, with each item's lists together."""
    # Each table is scaled to where log(1 + x) begins to bend.
    tables = [
        *(
            table * (5.0 / (table.data.mean() if table.nnz else 1))
            for table in bought_by_the_same(past, wanted)
        ),
        alike_in_words(terms, promise, wanted).power(2) * 10,
        in_the_same_order(past, wanted) * 5 if carts else csr_array((len(wanted),) * 2, dtype=np.float32),
    ]
    by_item = np.arange(len(tables) * len(wanted)).reshape(len(tables), -1).T.ravel()
    stacked = vstack(tables, format="csr", dtype=np.float32)
    del tables
    stacked = stacked[by_item]
    return stacked.indptr.astype(np.int64), stacked.indices.astype(np.int32, copy=False), stacked.data


def bought_by_the_same(past: Past, wanted: Flags) -> list[csr_array]:
    """Three tables: bought by the same customers, bought by them soon after, and bought by them lately."""
    liked = np.flatnonzero(past.liked)
    liked = liked[in_order(past.last_lines[liked])[1]]
    customers, items, ages = past.customers[liked], past.items[liked], past.last_ages[liked]
    weights = (past.sizes[customers] + 3.0) ** -0.5
    rarity = (past.buyers + 5.0) ** -0.5
    lately = (np.bincount(items, faded(ages, 0.5), len(wanted)) + 2) ** -0.5
    wide, narrow = (_around(customers, items, ages, wanted, reach) for reach in (30, 15))
    return [
        _table(wide, items, weights, ages, rarity, rarity),
        _table(narrow, items, weights / (1 + ages / 4), ages, rarity, rarity, gap=0.1),
        _table(wide, items, weights * faded(ages, 0.7), ages, rarity, lately),
    ]


def in_the_same_order(past: Past, wanted: Flags) -> csr_array:
    """s^2 / u, if a neighbour is in the share s of an item's orders and u of all.

    Recent orders and small orders count the most. One order in common may be chance, and is taken off.
    """
    orders, items, ages = past.lines.order, past.lines.item, past.line_ages
    orders = np.cumsum(np.diff(orders, prepend=orders[:1]) != 0)
    weights = (np.bincount(orders)[orders] + 2.0) ** -0.5 / (1 + ages / 2.0)
    walks = _around(orders, items, ages, wanted, 40)
    totals = np.bincount(ragged.rows_of(walks.starts), weights[_latest(items, ages, wanted)[1]], len(wanted))
    usual = (np.bincount(items, weights, len(wanted)) + 1) / weights[np.diff(orders, prepend=-1) != 0].sum()
    table = _table(walks, items, weights, ages, 1 / (totals + 1), usual**-0.5, count=2 * NEIGHBOURS)
    by_chance = (
        1.5 * weights.mean() / (totals + 1)[ragged.rows_of(table.indptr)] * usual[table.indices] ** -0.5
    )
    table.data = ((table.data - by_chance).clip(0) ** 2).astype(np.float32)
    table.eliminate_zeros()
    return table


def alike_in_words(terms: csr_array, promise: Floats, wanted: Flags, count: int = NEIGHBOURS) -> csr_array:
    """The cosine of items' terms. Of the many items with a common term, only the most promising are tried."""
    by_promise = np.argsort(-promise, kind="stable")
    postings = csr_array(terms[by_promise].T)
    asked = csr_array(terms * wanted[:, None])
    asked.eliminate_zeros()
    firsts = postings.indptr[asked.indices].astype(np.int64)
    ends = np.minimum(postings.indptr[asked.indices + 1], firsts + 100)
    walks = _Walks(asked.indptr.astype(np.int64), firsts, ends, asked.data, np.zeros(asked.nnz, np.float32))
    ones = np.ones(len(wanted))
    return _table(
        walks, by_promise[postings.indices], postings.data, np.zeros(postings.nnz), ones, ones, count=count
    )


def _latest(items: Integers, ages: Floats, wanted: Flags) -> tuple[Integers, Integers]:
    """The places of each wanted item's latest entries, as starts and values."""
    places = np.flatnonzero(wanted[items])
    places = places[in_order(items[places].astype(np.int64) << 16 | (ages[places] * 50).astype(np.int64))[1]]
    counts = np.bincount(items[places], minlength=len(wanted))
    ranks = np.arange(len(places)) - np.repeat(ragged.starts_of(counts)[:-1], counts)
    return ragged.starts_of(counts.clip(max=MAX_WALKS)), places[ranks < MAX_WALKS]


def _around(groups: Integers, items: Integers, ages: Floats, wanted: Flags, reach: int) -> _Walks:
    """From each entry of an item, a walk over the nearest entries of the same group. Groups are sorted."""
    starts, places = _latest(items, ages, wanted)
    bounds, own = ragged.starts_of(np.bincount(groups)), groups[places]
    firsts, ends = np.maximum(bounds[own], places - reach), np.minimum(bounds[own + 1], places + reach + 1)
    scale = np.bincount(items, minlength=len(wanted))[items[places]].clip(MAX_WALKS) / MAX_WALKS
    return _Walks(starts, firsts, ends, scale.astype(np.float32), ages[places])


def _table(
    walks: _Walks,
    items: Integers,
    weights: Floats,
    ages: Floats,
    row_scales: Floats,
    column_scales: Floats,
    gap: float = np.inf,
    count: int = NEIGHBOURS,
) -> csr_array:
    """Items by items: the `count` largest sums of each row, times the scales of row and column."""
    size = len(row_scales)
    best, sums = np.zeros((size, count), np.int32), np.zeros((size, count), np.float32)
    entries = (
        items.astype(np.int32),
        (weights * column_scales[items]).astype(np.float32),
        ages.astype(np.float32),
    )

    def fill(task: int) -> None:
        _walk(*walks, *entries, np.float32(1 / gap), task, tasks, best, sums)

    tasks = cores()
    with ThreadPoolExecutor(tasks) as pool:
        list(pool.map(fill, range(tasks)))
    sums *= row_scales[:, None]
    table = csr_array((sums.ravel(), best.ravel(), np.arange(size + 1, dtype=np.int32) * count), (size, size))
    table.eliminate_zeros()
    return table


@cached_njit(nogil=True, error_model="numpy")
def _walk(
    starts: Integers,
    firsts: Integers,
    ends: Integers,
    walk_weights: Factors,
    walk_ages: Factors,
    items: Integers,
    weights: Factors,
    ages: Factors,
    fading: np.float32,
    task: int,
    tasks: int,
    best: Integers,
    best_sums: Factors,
) -> None:
    """With `fading`, an entry counts less the further it is in time from the walk's, and less if earlier."""
    sums, met = np.zeros(len(best), np.float32), np.empty(len(best) + 1, np.int32)
    last = best.shape[1] - 1
    for item in range(task, len(best), tasks):
        count = 0
        for walk in range(starts[item], starts[item + 1]):
            for entry in range(firsts[walk], ends[walk]):
                weight = walk_weights[walk] * weights[entry]
                if fading:
                    later = walk_ages[walk] - ages[entry]
                    weight /= (1 + abs(later) * fading) * (2 if later < 0 else 1)
                other = items[entry]
                met[count] = other
                count += sums[other] == 0
                sums[other] += weight + np.float32(1e-20)
        sums[item] = 0
        for other in met[:count]:
            total, sums[other] = sums[other], 0
            if total > best_sums[item, last]:
                place = last
                while place and best_sums[item, place - 1] < total:
                    best[item, place], best_sums[item, place] = (
                        best[item, place - 1],
                        best_sums[item, place - 1],
                    )
                    place -= 1
                best[item, place], best_sums[item, place] = other, total
