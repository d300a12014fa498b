"""The second half of an ingest: staged rows sorted by person into parts.

A part holds a few million rows, so that it is sorted in memory, and many small files make one part.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from collator_service.logs import parts
from collator_service.logs.manifest import Part
from collator_service.logs.staging import Chunk
from shared.arrays import NO_TIME, Integers
from shared.recipe.options import Signal

ROWS_PER_PART = 4_000_000
"""A part is closed once it has this many."""


@dataclass(frozen=True)
class Filing:
    chunks: list[Chunk]
    part: Part
    scratch: Path


def grouped(chunks: Iterable[Chunk]) -> list[list[Chunk]]:
    groups: list[list[Chunk]] = []
    rows = ROWS_PER_PART
    for chunk in chunks:
        if rows >= ROWS_PER_PART:
            groups.append([])
            rows = 0
        groups[-1].append(chunk)
        rows += chunk.count
    return groups


def file(filing: Filing) -> dict[str, int]:
    """Write the part, and return its number of rows by signal."""
    chunks = filing.chunks
    people = np.concatenate([np.load(chunk.people)[_column(chunk, "place")] for chunk in chunks])
    # Sorting a row's person and position as one number is several times faster than `argsort`.
    bits = len(people).bit_length()
    order = np.sort(people << bits | np.arange(len(people))) & ((1 << bits) - 1)
    signals = [str(signal) for signal in Signal if any(signal in chunk.signals for chunk in chunks)]
    columns = {"person": people[order]}
    for name in ("time", *signals):
        columns[name] = np.concatenate([_column(chunk, name) for chunk in chunks])[order]
    keys = (f"{f'if({s} < 0, NULL, {s})' if s in signals else 'NULL::BIGINT'} AS {s}" for s in Signal)
    with parts.engine(filing.scratch) as space:
        space.db.register("sorted", columns)
        rows = f"SELECT person, nullif(time, {NO_TIME}) AS time, {', '.join(keys)} FROM sorted"
        return parts.write(space, filing.part, rows, sorted({path for c in chunks for path in c.terms}))


def _column(chunk: Chunk, name: str) -> Integers:
    path = chunk.rows / f"{name}.npy"
    return np.load(path) if name in ("place", "time", *chunk.signals) else np.full(chunk.count, -1)
