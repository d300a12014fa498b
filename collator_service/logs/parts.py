"""Writing and rewriting a part's two Parquet files.

rows    person, time, host, query, topic    A row of a log. The last three are keys; any may be null.
terms   signal, key, text                   What those keys stand for, so that a term can be denied later.
"""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from collator_service.logs.manifest import Part
from shared.errors import StateError
from shared.files import sync
from shared.recipe.options import Signal
from shared.spread import cores
from shared.tables.rows import path_literal
from shared.tables.workspace import Workspace, literal, workspace

_LEAST_MEGABYTES = 2_000
_MEGABYTES_PER_CORE = 250


@contextmanager
def engine(scratch: Path | None) -> Iterator[Workspace]:
    """DuckDB, whose errors may quote a row, so none is passed on."""
    try:
        with workspace(f"{max(_LEAST_MEGABYTES, _MEGABYTES_PER_CORE * cores())}MB", scratch) as space:
            yield space
    except duckdb.Error as error:
        if any(sign in str(error) for sign in ("No space left", "Could not write", "Could not fsync")):
            raise OSError(errno.ENOSPC, "The logs cannot be written; the disk may be full") from None
        raise StateError("A file of the log store is missing or damaged. Restore it from a backup.") from None


def parquet(files: Iterable[Path]) -> str:
    return f"read_parquet([{', '.join(map(path_literal, files))}], hive_partitioning = false)"


def save(query: str, file: Path) -> str:
    """SQL that writes the result of a query, in its order."""
    return f"COPY ({query}) TO {literal(file)} (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)"


def write(space: Workspace, part: Part, rows: str, terms: list[Path]) -> dict[str, int]:
    """Store the query `rows`, and those of `terms` that it uses. Returns the number of rows by signal."""
    space.run(save(rows, part.rows))
    stored = parquet([part.rows])
    used = (
        f"SELECT DISTINCT * FROM {parquet(terms)} "
        f"WHERE signal = '{signal}' AND key IN (SELECT {signal} FROM {stored} WHERE {signal} NOT NULL)"
        for signal in Signal
    )
    space.run(save(" UNION ALL ".join(used), part.terms))
    for file in (part.rows, part.terms):
        file.chmod(0o600)
        sync(file)
    [counts] = space.run(f"SELECT {', '.join(f'count({signal})' for signal in Signal)} FROM {stored}")
    return dict(zip(map(str, Signal), counts, strict=True))
