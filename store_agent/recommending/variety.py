"""Keeps one kind of product from filling a list. An item has several kinds, such as 'jumbo' and 'bag'."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from shared.arrays import Factors, Flags, Integers
from store_agent.model.contents import Model
from store_agent.recommending.filtering import without

WINDOW, MAX_OF_A_KIND = 10, 7
"""Of any `WINDOW` items in a row, at most so many are of one kind, as long as there are others to show."""

Top = Callable[[int, Flags], tuple[Integers, Factors]]
"""Gives the best so many of the allowed items, and their scores."""
Pair = tuple[int, float]


def varied(top: Top, model: Model, count: int, allowed: Flags) -> tuple[Integers, Factors]:
    """Fill each place with the best item left or, if a kind of it is full, with the best of other kinds."""
    kinds = model.item_kinds
    items, scores = top(count, allowed)
    counts = Counter(kinds.take(items, 0).ravel().tolist())
    counts[-1] = 0  # stands for no kind
    if max(counts.values()) <= MAX_OF_A_KIND:
        return items, scores
    shown: dict[int, float] = {}
    recent: deque[set[int]] = deque()
    tally: Counter[int] = Counter()
    others: dict[frozenset[int], Iterator[Pair]] = {}

    def not_shown(items: Integers, scores: Factors) -> Iterator[Pair]:
        for pair in zip(items.tolist(), scores.tolist(), strict=True):
            while pair[0] not in shown:
                yield pair

    for choice in not_shown(items, scores):
        avoided: frozenset[int] = frozenset()
        while True:
            own = set(kinds[choice[0]].tolist()) - {-1}
            full = {kind for kind in own if tally.get(kind, 0) >= MAX_OF_A_KIND}
            if full <= avoided:  # none is full, or nothing else is left
                break
            avoided |= full
            if avoided not in others:
                members = np.concatenate([model.derived(_members)(kind) for kind in avoided])
                others[avoided] = not_shown(*top(count, without(allowed, members)))
            choice = next(others[avoided], choice)
        shown[choice[0]] = choice[1]
        recent.append(own)
        tally.update(own)
        if len(recent) == WINDOW:
            tally.subtract(recent.popleft())
        if len(shown) == len(items):
            break
    return np.fromiter(shown, np.int32), np.fromiter(shown.values(), np.float32)


def crowded(kinds: Integers, lists: Integers) -> Flags:
    """Whether `varied` may change each of these lists, which are padded with -1."""
    theirs = np.where(lists[..., None] < 0, -1, kinds[lists])
    found = np.zeros(len(lists), bool)
    for first in range(max(lists.shape[1] - WINDOW + 1, 1)):
        window = theirs[:, first : first + WINDOW]
        ordered = np.sort(window.reshape(-1, window.shape[1] * window.shape[2]))
        later = ordered[:, MAX_OF_A_KIND:]
        found |= ((later == ordered[:, :-MAX_OF_A_KIND]) & (later >= 0)).any(axis=1)
    return found


def _members(model: Model) -> Callable[[int], Integers]:
    kinds = model.item_kinds
    return cache(lambda kind: np.flatnonzero(kinds.ravel() == kind) // kinds.shape[1])
