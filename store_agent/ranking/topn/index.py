"""The best items for a vector.

There is one order, so that pages never repeat: a score is the dot product summed in float64, plus the
item's boost, rounded to float32. Of two equal scores the lower item number comes first.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from shared.arrays import Factors, Flags, Floats, Integers
from shared.runtime.resources import cores
from store_agent.model import ragged

# Below these sizes, loading the compiled screen would not pay.
MIN_SCREENED_ITEMS = 2000
MIN_SCREENED_SCORES = 5_000_000
PLAIN_QUESTIONS = 8
"""So many questions are answered without Numba, which takes longer to load than a whole command may."""
_QUERIES_PER_TASK = 384


class Boosts(NamedTuple):
    """For each of some queries, amounts that are added to the scores of a few items.

    An item may be named several times. Minus infinity keeps it out of the list.
    """

    starts: Integers
    items: Integers
    amounts: Factors

    @classmethod
    def of_one(cls, *parts: tuple[Integers, Floats | float]) -> Boosts:
        """The boosts of one query, from pairs of items and amounts."""
        items = np.concatenate([items for items, _ in parts], dtype=np.int32)
        amounts = np.concatenate([np.full(len(items), amount, np.float32) for items, amount in parts])
        return cls(np.array([0, len(items)]), items, amounts)


NO_BOOSTS = Boosts(np.zeros(2, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))


class Index:
    """Ranks items by their `vectors`: with NumPy at first, and with the compiled screen once it pays.

    The screen is quickest if it meets good items early. It learns which they are from some typical `queries`,
    or else goes by length. The first `terms` columns should be alike for items that are about as good.
    """

    def __init__(self, vectors: Factors, queries: Factors | None = None, terms: int = 0) -> None:
        self.vectors = vectors
        self._queries, self._terms, self._questions = queries, terms, 0

    def warm(self) -> None:
        """Loads the screen now."""
        self._questions = PLAIN_QUESTIONS
        self.top(self.vectors[0], 1, np.ones(len(self.vectors), bool), NO_BOOSTS)

    def top(self, vector: Floats, count: int, allowed: Flags, boosts: Boosts) -> tuple[Integers, Factors]:
        """Up to `count` allowed items and their scores, best first."""
        self._questions += 1
        vector, count = np.asarray(vector, np.float32), min(count, len(self.vectors))
        if self._questions <= PLAIN_QUESTIONS or len(self.vectors) < MIN_SCREENED_ITEMS:
            return self._top_plainly(vector, count, allowed, self._added(boosts, slice(None)))
        items, scores = self._search(vector[None], boosts, allowed, count)
        found = count if items[0, -1] >= 0 else np.count_nonzero(items >= 0)
        return items[0, :found], scores[0, :found]

    def scores(self, vector: Floats, items: Integers, boosts: Boosts) -> Factors:
        """The scores of these items."""
        wanted = np.zeros(len(self.vectors), bool)
        wanted[items] = True
        (theirs,) = wanted.take(boosts.items).nonzero()
        return self._exactly(vector, items, self._added(boosts, theirs)[items])

    def top_of_each(
        self, queries: int, count: int, allowed: Flags, ask: Callable[[slice], tuple[Factors, Boosts]]
    ) -> tuple[Integers, Factors]:
        """`top` for many queries, on every core. `ask` gives the vectors and boosts of some of them.

        Where a query's items run out come -1 and -inf.
        """
        items = np.full((queries, count), -1, np.int32)
        scores = np.full((queries, count), -np.inf, np.float32)
        screened = queries * max(len(self.vectors), MIN_SCREENED_ITEMS) >= MIN_SCREENED_SCORES
        search = self._search if screened else None

        def fill(first: int) -> None:
            part = slice(first, first + _QUERIES_PER_TASK)
            vectors, boosts = ask(part)
            if search:
                items[part], scores[part] = search(vectors, boosts, allowed, count)
                return
            for row, vector in enumerate(vectors):
                own = ragged.span(boosts.starts, row)
                best = self._top_plainly(vector, count, allowed, self._added(boosts, own))
                items[first + row, : len(best[0])], scores[first + row, : len(best[0])] = best

        with ThreadPoolExecutor(cores() if screened else 1) as pool:
            list(pool.map(fill, range(0, queries, _QUERIES_PER_TASK)))
        return items, scores

    @cached_property
    def _search(self) -> Callable[..., tuple[Integers, Factors]]:
        from store_agent.ranking.topn.screen import build_screen, search

        return partial(search, build_screen(self.vectors, self._queries, self._terms))

    @cached_property
    def _largest(self) -> float:
        return float(max(self.vectors.max(), -self.vectors.min()))

    def _added(self, boosts: Boosts, which: slice | Integers) -> Factors:
        """For every item, the sum of these of the boosts."""
        added = np.zeros(len(self.vectors), np.float32)
        np.add.at(added, boosts.items[which], boosts.amounts[which])
        return added

    def _exactly(self, vector: Floats, items: Integers, added: Floats) -> Factors:
        exact = np.asarray(vector, np.float32).astype(np.float64)
        return np.asarray(np.vecdot(self.vectors.take(items, 0), exact) + added, np.float32)

    def _top_plainly(
        self, vector: Factors, count: int, allowed: Flags, added: Factors
    ) -> tuple[Integers, Factors]:
        items = np.flatnonzero(allowed & (added > -np.inf))
        if len(items) > count:
            rough = (self.vectors @ vector + added)[items]
            least = np.partition(rough, -count)[-count]
            # No float32 sum is further than this from the true one, in whatever order BLAS adds.
            error = 2.0**-23 * ((len(vector) + 1) * float(np.abs(vector).sum()) * self._largest + abs(least))
            items = items[rough >= least - 2 * error - 1e-35]
        scores = self._exactly(vector, items, added[items])
        best = np.argsort(-scores, kind="stable")[:count]
        return items[best], scores[best]
