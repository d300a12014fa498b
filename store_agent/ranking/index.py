"""The best items for a row of factors.

There is one order, so that pages never repeat: a score is the dot product summed in float64 and
rounded to float32, and of two equal scores the lower item number comes first.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np

from shared.arrays import Factors, Flags, Floats, Integers
from shared.resources import cores
from store_agent.model import ragged

# Below these sizes, loading the compiled screen would not pay.
MIN_SCREENED_ITEMS = 2000
MIN_SCREENED_SCORES = 5_000_000
LONGEST_SCREENED = 256
_QUERIES_PER_TASK = 1536


class Index:
    """Ranks with NumPy at first, and with the compiled screen once it is asked again.

    Loading the screen takes longer than a whole one-shot command may.
    """

    def __init__(self, item_factors: Factors) -> None:
        self.factors = item_factors
        self._asked = False

    def warm(self) -> None:
        for _ in ("plain", "screened"):
            self.top(self.factors[0], 1, np.zeros(0, np.int32), np.ones(len(self.factors), bool))

    def top(self, row: Floats, count: int, owned: Integers, allowed: Flags) -> tuple[Integers, Factors]:
        """Up to `count` items and their scores. `owned` is sorted; it and the disallowed are left out."""
        asked, self._asked = self._asked, True
        row = np.asarray(row, np.float32)
        if not asked or len(self.factors) < MIN_SCREENED_ITEMS or count > LONGEST_SCREENED:
            return self._top_plainly(row, count, owned, allowed)
        items, scores = self._search(row[None], np.array((0, len(owned))), owned, allowed, count)
        found = count if items[0, -1] >= 0 else np.count_nonzero(items >= 0)
        return items[0, :found], scores[0, :found]

    def scores(self, row: Floats, items: Integers) -> Factors:
        """The scores of these items."""
        exact = np.asarray(row, np.float32).astype(np.float64)
        return np.asarray((self.factors[items] * exact).sum(axis=1), np.float32)

    def top_of_each(
        self, rows: Factors, count: int, owned_starts: Integers, owned_items: Integers, allowed: Flags
    ) -> tuple[Integers, Factors]:
        """`top` for many rows, on every core. Where a row's items run out come -1 and -inf."""
        items = np.full((len(rows), count), -1, np.int32)
        scores = np.full((len(rows), count), -np.inf, np.float32)
        if (
            len(rows) * max(len(self.factors), MIN_SCREENED_ITEMS) < MIN_SCREENED_SCORES
            or count > LONGEST_SCREENED
        ):
            for at, row in enumerate(rows):
                found = self._top_plainly(row, count, owned_items[ragged.span(owned_starts, at)], allowed)
                items[at, : len(found[0])], scores[at, : len(found[0])] = found
            return items, scores
        search = self._search

        def fill(first: int) -> None:
            last = first + _QUERIES_PER_TASK
            items[first:last], scores[first:last] = search(
                rows[first:last], owned_starts[first : last + 1], owned_items, allowed, count
            )

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(fill, range(0, len(rows), _QUERIES_PER_TASK)))
        return items, scores

    @cached_property
    def _search(self) -> Callable[..., tuple[Integers, Factors]]:
        from store_agent.ranking.screen import build_screen, search

        return partial(search, *build_screen(self.factors))

    @cached_property
    def _largest(self) -> float:
        return float(max(self.factors.max(), -self.factors.min()))

    def _top_plainly(
        self, row: Factors, count: int, owned: Integers, allowed: Flags
    ) -> tuple[Integers, Factors]:
        eligible = allowed.copy()
        eligible[owned] = False
        items = np.flatnonzero(eligible)
        if len(items) > count:
            rough = (self.factors @ row)[items]
            # No float32 sum is further than this from the true one, in whatever order BLAS adds.
            error = (len(row) + 1) * 2.0**-23 * float(np.abs(row).sum()) * self._largest + 1e-35
            items = items[rough >= np.partition(rough, -count)[-count] - 2 * error]
        scores = self.scores(row, items)
        best = np.argsort(-scores, kind="stable")[:count]
        return items[best], scores[best]
