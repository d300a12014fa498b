"""Arrays that grow, their scratch files, and the way between NumPy and Arrow.

Conversions go by way of buffers because pyarrow's own import pandas, which takes longer than a small ingest.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow

from shared.arrays import Flags, Integers


def numbers(array: pyarrow.Array) -> Integers:
    """A view of an Arrow array of integers that has no nulls."""
    return cast(Integers, np.from_dlpack(array))


def arrow(values: Integers, valid: Flags | None = None) -> pyarrow.Array:
    """A view of `values`, which is null where `valid` is false."""
    bits = None if valid is None else pyarrow.py_buffer(np.packbits(valid, bitorder="little").data)
    buffers = [bits, pyarrow.py_buffer(values.data)]
    return pyarrow.Array.from_buffers(pyarrow.from_numpy_dtype(values.dtype), len(values), buffers)


def save(path: Path, columns: Mapping[str, pyarrow.Array], compression: str | None = None) -> None:
    """Write columns to a scratch file."""
    batch = pyarrow.record_batch([*columns.values()], [*map(str, columns)])
    options = pyarrow.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pyarrow.ipc.new_file(str(path), batch.schema, options=options) as file:
        file.write(batch)


def load(path: Path) -> pyarrow.RecordBatch:
    """Map a file that `save` wrote. If it is not compressed, only the pages that are used are read."""
    options = pyarrow.ipc.IpcReadOptions(use_threads=False)
    with pyarrow.memory_map(str(path)) as file:
        return pyarrow.ipc.open_file(file, options=options).get_batch(0)


class Numbers:
    """An array that grows. Its room doubles, so adding to it costs no more as it grows."""

    def __init__(self, dtype: type[np.integer[Any]]) -> None:
        self._room = self.values = np.empty(0, dtype)

    def extend(self, more: Integers) -> None:
        """Add values at the end."""
        start, end = len(self.values), len(self.values) + len(more)
        if end > len(self._room):
            self._room = np.empty(2 * end, self._room.dtype)
            self._room[:start] = self.values
        self._room[start:end] = more
        self.values = self._room[:end]


class Texts:
    """UTF-8 texts end to end, as Arrow lays them out."""

    def __init__(self) -> None:
        self._bytes, self._ends = Numbers(np.uint8), Numbers(np.int64)
        self._ends.extend(np.zeros(1, np.int64))

    @property
    def size(self) -> int:
        """The bytes of all the texts."""
        return len(self._bytes.values)

    def extend(self, texts: Sequence[bytes]) -> None:
        """Add texts at the end."""
        self._ends.extend(self.size + np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts))))
        self._bytes.extend(np.frombuffer(b"".join(texts), np.uint8))

    def arrow(self) -> pyarrow.Array:
        """A view of the texts."""
        buffers = [pyarrow.py_buffer(part.values.data) for part in (self._ends, self._bytes)]
        count = len(self._ends.values) - 1
        return pyarrow.Array.from_buffers(pyarrow.large_string(), count, [None, *buffers])
