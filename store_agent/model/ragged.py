"""Rows of unequal length, stored end to end. Row `r` is `values[starts[r]:starts[r + 1]]`."""

from collections.abc import Iterator

import numpy as np

from shared.arrays import Floats, Integers, Texts


def span(starts: Integers, row: int) -> slice:
    """Where a row lies among the values."""
    return slice(starts[row], starts[row + 1])


def take(starts: Integers, rows: Integers) -> tuple[Integers, Integers]:
    """The starts of a table that holds only `rows`, and where its values lie in the old one."""
    lengths = starts[rows + 1] - starts[rows]
    taken = starts_of(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(starts[rows] - taken[:-1], lengths)


def rows_of(starts: Integers) -> Integers:
    """The row of each value."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def locate(starts: Integers, values: Integers, rows: Integers, wanted: Integers) -> Integers:
    """Where each wanted value lies in its row, or would lie. Each row must be sorted."""
    return ((rows_of(starts) << 32) + values).searchsorted((rows.astype(np.int64) << 32) + wanted)


def best_of_each(starts: Integers, scores: Floats, count: int) -> Integers:
    """For each row, where its `count` highest scores lie, padded with -1. Of equals, the first is first."""
    rows = rows_of(starts)
    ranks = np.arange(len(rows)) - starts[rows]
    best, kept = np.full((len(starts) - 1, count), -1), ranks < count
    best[rows[kept], ranks[kept]] = np.lexsort((-scores, rows))[kept]
    return best


def pack(texts: Texts) -> tuple[Integers, Integers]:
    """Texts as starts and UTF-8 bytes, so that one long text does not widen all the others."""
    encoded = [text.encode(errors="replace") for text in texts.tolist()]
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return starts_of(lengths), np.frombuffer(b"".join(encoded), np.uint8)


class PackedTexts:
    """Reads what `pack` made, one text at a time."""

    def __init__(self, starts: Integers, packed: Integers) -> None:
        self._starts, self._content = starts.data, packed.data

    def __getitem__(self, row: int) -> str:
        return str(self._content[self._starts[row] : self._starts[row + 1]], errors="replace")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self._starts) - 1))


def starts_of(lengths: Integers) -> Integers:
    """The starts of rows of these lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
