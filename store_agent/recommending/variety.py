"""Keeps one kind of product from filling a list. An item has several kinds, such as 'jumbo' and 'bag'."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from shared.arrays import Factors, Flags, Integers

WINDOW, MAX_OF_A_KIND = 10, 7
"""Of any `WINDOW` items in a row, at most so many are of one kind, as long as there are others to show."""

Top = Callable[[int, Flags], tuple[Integers, Factors]]
"""Gives the best so many of the allowed items, and their scores."""
Pair = tuple[int, float]


def varied(top: Top, kinds: Integers, count: int, allowed: Flags) -> tuple[Integers, Factors]:
    """Fill each place with the best item left or, if a kind of it is full, with the best of other kinds."""
    items, scores = top(count, allowed)
    if not _too_many(kinds[items].ravel()):
        return items, scores
    shown: dict[int, float] = {}
    recent: deque[set[int]] = deque(maxlen=WINDOW - 1)

    def not_shown(items: Integers, scores: Factors) -> Iterator[Pair]:
        for pair in zip(items.tolist(), scores.tolist(), strict=True):
            while pair[0] not in shown:
                yield pair

    @cache
    def best_without(full: frozenset[int]) -> Iterator[Pair]:
        others = allowed.copy()
        for kind in full:
            others[np.flatnonzero(kinds.ravel() == kind) // kinds.shape[1]] = False
        return not_shown(*top(count, others))

    for choice in not_shown(items, scores):
        avoided: frozenset[int] = frozenset()
        while True:
            own = set(kinds[choice[0]].tolist()) - {-1}
            full = {kind for kind in own if sum(kind in other for other in recent) >= MAX_OF_A_KIND}
            if full <= avoided:  # none is full, or nothing else is left
                break
            avoided |= full
            choice = next(best_without(avoided), choice)
        shown[choice[0]] = choice[1]
        recent.append(own)
        if len(shown) == len(items):
            break
    return np.fromiter(shown, np.int32), np.fromiter(shown.values(), np.float32)


def crowded(kinds: Integers, lists: Integers) -> Flags:
    """Whether `varied` may change each of these lists, which are padded with -1."""
    theirs = np.where(lists[..., None] < 0, -1, kinds[lists]).reshape(-1, lists.shape[1] * kinds.shape[1])
    starts = range(0, max(lists.shape[1] - WINDOW + 1, 1) * kinds.shape[1], kinds.shape[1])
    return np.any([_too_many(theirs[:, at : at + WINDOW * kinds.shape[1]]) for at in starts], axis=0)


def _too_many(kinds: Integers) -> Flags:
    """Whether a kind comes too often along the last axis. -1 is no kind."""
    ordered = np.sort(kinds)
    later = ordered[..., MAX_OF_A_KIND:]
    return np.asarray(((later == ordered[..., :-MAX_OF_A_KIND]) & (later >= 0)).any(axis=-1))
