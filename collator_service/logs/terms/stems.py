"""Finds many stems in many texts at once, with one Aho-Corasick automaton."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, MatchKind

from shared.arrays import Integers

_ACCENTS = re.compile("[\u0300-\u036f]")
_SIGNS = bytes(byte for byte in range(128) if not chr(byte).isalnum() and byte != ord("\n"))
_SIGNS_TO_SPACES = bytes.maketrans(_SIGNS, b" " * len(_SIGNS))


class Stems:
    """Stems that each stand for some bits. `^` and `$` tie a stem to the start and the end of a word.

    Where stems overlap, the one that starts first wins, then the longest. So `essex`, with no bits, hides
    `sex`.
    """

    def __init__(self, stems: Iterable[tuple[str, int]]) -> None:
        patterns: dict[bytes, int] = {}
        for stem, bits in stems:
            start, end = b" " if stem.startswith("^") else b"", b" " if stem.endswith("$") else b""
            pattern = start + _spaced(stem.strip("^$")) + end
            patterns[pattern] = patterns.get(pattern, 0) | bits
        self._automaton = BytesAhoCorasick(list(patterns), MatchKind.LeftmostLongest)
        self._bits = np.array(list(patterns.values()), np.int16)

    def bits(self, texts: Sequence[str]) -> Integers:
        """For each text, which is one line in lower case, the bits of all the stems in it."""
        found = np.zeros(len(texts), np.int16)
        if len(self._bits):
            lines = _spaced("\n" + "\n".join(texts) + "\n").replace(b"\n", b" \n ")
            matches = np.array(self._automaton.find_matches_as_indexes(lines), np.int64).reshape(-1, 3)
            starts = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
            np.bitwise_or.at(found, np.searchsorted(starts, matches[:, 1]) - 1, self._bits[matches[:, 0]])
        return found


def _spaced(text: str) -> bytes:
    """Drop accents, and put two spaces between words: one to end a stem, and one to start the next."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFD", text.casefold())).replace("\u0142", "l")
    return text.encode().translate(_SIGNS_TO_SPACES).replace(b" ", b"  ")
