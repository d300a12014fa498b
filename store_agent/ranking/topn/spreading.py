"""Boosts for the neighbours of the items that a visitor has chosen."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from shared.arrays import Factors, Floats, Integers
from store_agent.model import ragged
from store_agent.ranking.topn.index import PLAIN_QUESTIONS, Boosts

MAX_SOURCES = 60
"""Only so many of a visitor's items, those with the most pull, spread to their neighbours."""


class Neighbours:
    """Several tables of weighted neighbours. Row `item * tables + table` is one item's list in one table."""

    def __init__(self, starts: Integers, items: Integers, strengths: Factors, tables: int) -> None:
        self.starts, self.items, self.strengths, self.tables = starts, items, strengths, tables
        self._questions = 0

    def warm(self) -> None:
        """Uses compiled code from now on."""
        self._questions = PLAIN_QUESTIONS

    def boosts(
        self, starts: Integers, sources: Integers, pulls: Factors, weights: Floats, own: float
    ) -> Boosts:
        """For each row of `sources`, the boosts sum_t weight_t log(1 + sum_j pull_j strength_tji).

        Each source itself gets the boost `own`.
        """
        self._questions += len(starts) - 1
        spread = _spread if self._questions <= PLAIN_QUESTIONS else _compiled()
        return Boosts(*spread(self.starts, self.items, self.strengths, starts, sources, pulls, weights, own))

    def of(self, item: int, table: int) -> tuple[Integers, Factors]:
        """One list of neighbours, and their strengths."""
        found = ragged.span(self.starts, item * self.tables + table)
        return self.items[found], self.strengths[found]

    def parts(self, sources: Integers, pulls: Factors, item: int) -> Floats:
        """Tables by sources: what each source adds to the sum for `item`."""
        parts = np.zeros((self.tables, len(sources)))
        chosen = np.argsort(-pulls, kind="stable")[:MAX_SOURCES]
        starts, cells = ragged.take(self.starts[:: self.tables], sources[chosen])
        (hits,) = (self.items.take(cells) == item).nonzero()
        places, cells = chosen[starts.searchsorted(hits, "right") - 1], cells[hits]
        tables = (self.starts.searchsorted(cells, "right") - 1) % self.tables
        parts[tables, places] = pulls[places] * self.strengths[cells]
        return parts

    def leading_to(self, item: int) -> tuple[Integers, Integers, Factors]:
        """The items that have `item` as a neighbour, the tables in which they do, and how strongly."""
        cells = np.flatnonzero(self.items == item)
        sources, tables = np.divmod(self.starts.searchsorted(cells, "right") - 1, self.tables)
        return sources, tables, self.strengths[cells]


@cache
def _compiled() -> Callable[..., Any]:
    from shared.runtime.jit import cached_njit

    return cached_njit(nogil=True)(_spread)


def _spread(
    list_starts: Integers,
    neighbours: Integers,
    strengths: Factors,
    starts: Integers,
    sources: Integers,
    pulls: Factors,
    weights: Floats,
    own: float,
) -> tuple[Integers, Integers, Factors]:
    """Runs as plain Python for a command's one question, and compiled for more."""
    tables, size = len(weights), len(sources)
    for source in sources:
        size += list_starts[(source + 1) * tables] - list_starts[source * tables]
    ends = np.zeros(len(starts), np.int64)
    items, amounts = np.empty(size, np.int32), np.empty(size, np.float32)
    sums = np.zeros((len(list_starts) - 1) // tables, np.float32)
    end = 0
    for row in range(len(starts) - 1):
        chosen = np.arange(starts[row], starts[row + 1])
        for place in chosen:
            items[end], amounts[end] = sources[place], own
            end += 1
        if len(chosen) > MAX_SOURCES:
            chosen = chosen[np.argsort(-pulls[chosen], kind="mergesort")[:MAX_SOURCES]]
        for table in np.flatnonzero(weights):
            first = end
            for place in chosen:
                found, pull = sources[place] * tables + table, pulls[place]
                for cell in range(list_starts[found], list_starts[found + 1]):
                    items[end] = neighbours[cell]
                    before = sums[neighbours[cell]]
                    sums[neighbours[cell]] = after = before + pull * strengths[cell]
                    end += (before == 0) & (after > 0)
            for place in range(first, end):
                amounts[place] = weights[table] * np.log(1.0 + np.float64(sums[items[place]]))
                sums[items[place]] = 0
        ends[row + 1] = end
    return ends, items[:end], amounts[:end]
