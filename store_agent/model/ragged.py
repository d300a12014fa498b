"""Rows of unequal length, stored end to end. Row `r` is `values[starts[r]:starts[r + 1]]`."""

from collections.abc import Iterator

import numpy as np

from shared.arrays import Integers, Texts


def span(starts: Integers, row: int) -> slice:
    return slice(starts[row], starts[row + 1])


def take(starts: Integers, rows: Integers) -> tuple[Integers, Integers]:
    """The starts of a table that holds only `rows`, and where its values lie in the old one."""
    lengths = starts[rows + 1] - starts[rows]
    taken = _starts(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(starts[rows] - taken[:-1], lengths)


def pack(texts: Texts) -> tuple[Integers, Integers]:
    """Texts as starts and UTF-8 bytes, so that one long text does not widen all the others."""
    encoded = [text.encode(errors="replace") for text in texts.tolist()]
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return _starts(lengths), np.frombuffer(b"".join(encoded), np.uint8)


class PackedTexts:
    """Reads what `pack` made, one text at a time."""

    def __init__(self, starts: Integers, packed: Integers) -> None:
        self._starts, self._content = starts.data, packed.tobytes()

    def __getitem__(self, row: int) -> str:
        return self._content[self._starts[row] : self._starts[row + 1]].decode(errors="replace")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self._starts) - 1))


def _starts(lengths: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
