"""Text columns handled by distinct value, so that Python's work follows the values and not the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
import pyarrow
import pyarrow.compute

from shared.arrays import Integers


@dataclass(frozen=True)
class Column:
    values: pyarrow.Array
    """Each distinct text once."""
    hashes: Integers
    """Of each value. Different values may share one."""
    places: Integers
    """For each row, where its text is in `values`."""

    @classmethod
    def of(cls, texts: pyarrow.Array, row_hashes: pyarrow.Array) -> "Column":
        # Grouping by hash and checking the result is four times as fast as grouping by text.
        column = cls._grouped(row_hashes, texts, row_hashes)
        is_exact = _take(column.values, column.places).equals(texts)
        return column if is_exact else cls._grouped(texts, texts, row_hashes)

    @classmethod
    def _grouped(cls, by: pyarrow.Array, texts: pyarrow.Array, row_hashes: pyarrow.Array) -> "Column":
        encoded = by.dictionary_encode()
        places, examples = numbers(encoded.indices), np.empty(len(encoded.dictionary), np.int64)
        examples[places] = np.arange(len(places))
        return cls(_take(texts, examples), numbers(row_hashes)[examples], places)


class Memo:
    """Applies one function to columns, once for each text that it has not met before.

    It is a sorted array and not a `dict`, whose look-ups all miss the cache once it holds a million texts.
    """

    def __init__(self) -> None:
        self._texts = pyarrow.nulls(0, pyarrow.large_string())
        self._results = np.empty(0, np.int64)
        self._hashes = np.empty(0, np.uint64)
        self._entries = np.empty(0, np.int64)
        """For each of the sorted `_hashes`, the place of its text and result."""

    def __len__(self) -> int:
        return len(self._results)

    def apply(self, function: Callable[[str], int], column: Column) -> Integers:
        """One result for each row."""
        order = np.argsort(column.hashes)
        slots = np.searchsorted(self._hashes, column.hashes[order])
        results, is_new = np.empty(len(order), np.int64), np.ones(len(order), bool)
        if len(self):
            entries = np.empty_like(order)
            entries[order] = self._entries[np.minimum(slots, len(self) - 1)]
            differs = pyarrow.compute.not_equal(_take(self._texts, entries), column.values)
            results, is_new = self._results[entries], numbers(differs.cast(pyarrow.int8())).astype(bool)

        new = order[is_new[order]]
        texts = _take(column.values, new)
        results[new] = np.fromiter(map(function, texts.to_pylist()), np.int64, len(new))
        slots = slots[is_new[order]]
        self._hashes = np.insert(self._hashes, slots, column.hashes[new])
        self._entries = np.insert(self._entries, slots, len(self) + np.arange(len(new)))
        self._texts = pyarrow.concat_arrays([self._texts, texts])
        self._results = np.concatenate([self._results, results[new]])
        return results[column.places]


# These two go by way of buffers because pyarrow's own conversions import pandas.


def numbers(array: pyarrow.Array) -> Integers:
    return cast(Integers, np.from_dlpack(array))


def _take(array: pyarrow.Array, places: Integers) -> pyarrow.Array:
    buffer = pyarrow.py_buffer(places.astype(np.int64))
    return array.take(pyarrow.Array.from_buffers(pyarrow.int64(), len(places), [None, buffer]))
