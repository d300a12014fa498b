"""Text columns handled by distinct value, so that Python's work follows the values and not the rows."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow
import pyarrow.compute

from collator_service.logs.ingest.buffers import Numbers, Texts, arrow, numbers
from shared.arrays import Integers
from shared.conditions import secret

_FREE = -1
_SLOTS_PER_ENTRY = 4


class Column(NamedTuple):
    """A column of text, with a hash of each cell. Different texts may share one."""

    texts: pyarrow.Array
    hashes: Integers


class Memo:
    """Applies one function to columns, once for each text that it has not met before.

    It is a hash table with linear probing, in arrays. A `dict` would take ten times as long for each row.
    """

    def __init__(self) -> None:
        self._texts, self._hashes, self._results = Texts(), Numbers(np.uint64), Numbers(np.int32)
        self._slots = np.full(2, _FREE, np.int32)
        # People choose their own URLs, so they must not be able to aim many of them at one slot.
        self._scatter = np.uint64(int.from_bytes(secret("memo", 8)) | 1)

    @property
    def size(self) -> int:
        """The bytes of memory that it takes."""
        return self._texts.size + self._slots.nbytes + 20 * len(self._results.values)

    def apply(self, function: Callable[[str], int], column: Column) -> Integers:
        """One result for each row."""
        entries = self._find(column.hashes)
        if len(unknown := np.flatnonzero(entries == _FREE)):
            hashes, first, places = np.unique(column.hashes[unknown], return_index=True, return_inverse=True)
            entries[unknown] = len(self._results.values) + places
            self._add(function, column.texts.take(arrow(unknown[first])).to_pylist(), hashes)
        results = self._results.values.take(entries)

        found = self._texts.arrow().take(arrow(entries))
        if not found.equals(column.texts):  # two texts have one hash
            others = pyarrow.compute.indices_nonzero(pyarrow.compute.not_equal(found, column.texts))
            texts = column.texts.take(others).to_pylist()
            results[numbers(others)] = [*map(functools.cache(function), texts)]
        return results

    def _find(self, hashes: Integers) -> Integers:
        """The entry that has each hash, or `_FREE`."""
        known, slots = self._hashes.values, self._home(hashes)
        entries = self._slots.take(slots)
        if len(known):
            astray = np.flatnonzero((entries != _FREE) & (known.take(entries) != hashes))
            while len(astray):
                slots[astray] += 1
                entries[astray] = met = self._slots.take(slots[astray], mode="wrap")
                astray = astray[(met != _FREE) & (known.take(met) != hashes[astray])]
        return entries

    def _add(self, function: Callable[[str], int], texts: list[str], hashes: Integers) -> None:
        first = len(self._results.values)
        self._results.extend(np.fromiter(map(function, texts), np.int32, len(texts)))
        self._texts.extend([*map(str.encode, texts)])
        self._hashes.extend(hashes)
        count = len(self._hashes.values)
        if _SLOTS_PER_ENTRY * count > len(self._slots):
            self._slots, first = np.full(1 << (_SLOTS_PER_ENTRY * count).bit_length(), _FREE, np.int32), 0

        entries, slots = np.arange(first, count), self._home(self._hashes.values[first:])
        while len(entries):
            is_free = self._slots[slots] == _FREE
            self._slots[slots[is_free]] = entries[is_free]
            beaten = self._slots[slots] != entries
            entries, slots = entries[beaten], (slots[beaten] + 1) % len(self._slots)

    def _home(self, hashes: Integers) -> Integers:
        """Dietzfelbinger's multiply-shift hashing."""
        return (hashes * self._scatter >> np.uint64(65 - len(self._slots).bit_length())).view(np.int64)
