"""Queries: what the scorer gives a feature, to rank all allowed items by or to score a few."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from shared.arrays import Factors, Flags, Floats, Integers
from store_agent.ranking.topn.index import NO_BOOSTS, Boosts, Index

Basis = Literal["customer", "basket", "referrer", "popular", "item", "again", "trending", "new"]

NO_ITEMS: Integers = np.zeros(0, np.int32)


class Query(Protocol):
    """A score for each item of a list."""

    basis: Basis
    owned: Integers
    """The sorted items that the list leaves out, unless it is asked for repeats."""

    def top(self, count: int, allowed: Flags, repeats: bool = False) -> tuple[Integers, Factors]:
        """The best `count` allowed items and their scores. A longer list begins with every shorter one."""

    def scores(self, items: Integers) -> Factors:
        """The scores of these items, as `top` gives them."""


@dataclass(slots=True)
class DotProduct:
    """A query that scores an item by the dot product of `vector` with its row of `index`, plus its boost."""

    basis: Basis
    index: Index
    vector: Floats
    owned: Integers
    boosts: Boosts = NO_BOOSTS
    repeats: Shortlist | None = None
    """Items already bought, if these have scores of their own."""

    def top(self, count: int, allowed: Flags, repeats: bool = False) -> tuple[Integers, Factors]:
        """See `Query`."""
        barred = self.owned if not repeats else self.repeats.items if self.repeats else NO_ITEMS
        boosts = Boosts.of_one((self.boosts.items, self.boosts.amounts), (barred, -np.inf))
        found = self.index.top(self.vector, count, allowed, boosts)
        return merge(found, self.repeats.top(count, allowed), count) if repeats and self.repeats else found

    def scores(self, items: Integers) -> Factors:
        """See `Query`."""
        scores = self.index.scores(self.vector, items, self.boosts)
        return self.repeats.overwrite(items, scores) if self.repeats else scores


class Shortlist:
    """A query that lists only some sorted items. It gives the others a score below all of theirs."""

    def __init__(self, basis: Basis, items: Integers, scores: Floats) -> None:
        self.basis, self.owned, self.items = basis, NO_ITEMS, items
        self._scores = np.asarray(scores, np.float32)
        self._best: Integers | None = None

    def top(self, count: int, allowed: Flags, repeats: bool = False) -> tuple[Integers, Factors]:
        """See `Query`."""
        if self._best is None:
            self._best = np.argsort(-self._scores, kind="stable")
        for head in (self._best[: 8 * count], self._best):  # the first few are usually enough
            if len(best := head[allowed[self.items[head]]][:count]) == count:
                break
        return self.items[best], self._scores[best]

    def scores(self, items: Integers) -> Factors:
        """See `Query`."""
        return self.overwrite(items, np.full(len(items), self._scores.min(initial=0)))

    def overwrite(self, items: Integers, scores: Factors) -> Factors:
        """`scores`, with this list's own for those of `items` that it has."""
        if not len(self.items):
            return scores
        places = self.items[:-1].searchsorted(items)
        return np.where(self.items[places] == items, self._scores[places], scores)


def union(one: Integers, other: Integers) -> Integers:
    """The sorted, distinct items of both. For a visitor's few, this is much quicker than `np.union1d`."""
    return np.array(sorted({*one.tolist(), *other.tolist()}), np.int32)


def merge(
    one: tuple[Integers, Factors], other: tuple[Integers, Factors], count: int
) -> tuple[Integers, Factors]:
    """The best `count` of two lists of items and scores, or of two tables with a list in each row."""
    items, scores = np.concatenate([one[0], other[0]], -1), np.concatenate([one[1], other[1]], -1)
    best = np.lexsort((items, -scores))[..., :count]
    return np.take_along_axis(items, best, -1), np.take_along_axis(scores, best, -1)
