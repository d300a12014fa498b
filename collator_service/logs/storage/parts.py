"""Writes a part's two Parquet files.

rows    person, time, host, query, topic    A row of a log. The last three are keys; any may be null.
terms   signal, key, text                   What those keys stand for, so that a term can be denied later.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.parquet

from collator_service.logs.storage.manifest import Part
from shared.errors import StateError
from shared.recipe.options import Signal
from shared.runtime.resources import cores, shortage
from shared.storage.files import sync
from shared.tables.formats.rows import path_literal
from shared.tables.workspace import Workspace, workspace

ROWS = pyarrow.schema(dict.fromkeys(["person", "time", *map(str, Signal)], pyarrow.int64()))
ROWS_PER_GROUP = 122_880
"""What DuckDB reads, or passes over, at once."""
_MIN_MEGABYTES = 2_000
_MEGABYTES_PER_CORE = 250


@contextmanager
def engine(scratch: Path | None) -> Iterator[Workspace]:
    """Open DuckDB. Its errors may quote a row, so none is passed on."""
    try:
        with workspace(max(_MIN_MEGABYTES, _MEGABYTES_PER_CORE * cores()), scratch) as space:
            yield space
    except duckdb.Error as error:
        if lack := shortage(error):
            raise OSError(lack.value) from None
        raise StateError("A file of the log store is missing or damaged. Restore it from a backup.") from None


def parquet(files: Iterable[Path]) -> str:
    """Return SQL that reads these files as one table."""
    return f"read_parquet([{', '.join(map(path_literal, files))}], hive_partitioning = false)"


def write(part: Part, rows: Iterable[pyarrow.RecordBatch], terms: pyarrow.Table) -> dict[str, int]:
    """Store rows that are sorted by person, and the terms that they use. Returns the rows by signal."""
    counts = dict.fromkeys(map(str, Signal), 0)
    with _writer(part.rows, ROWS) as writer:
        for group in rows:
            writer.write(group)
            counts = {s: count + len(group) - group[s].null_count for s, count in counts.items()}
    with _writer(part.terms, terms.schema) as writer:
        writer.write(terms, ROWS_PER_GROUP)
    return counts


@contextmanager
def _writer(file: Path, schema: pyarrow.Schema) -> Iterator[pyarrow.parquet.ParquetWriter]:
    file.touch(mode=0o600)
    with (
        file.open("wb") as opened,
        pyarrow.parquet.ParquetWriter(
            opened,
            schema,
            compression="zstd",
            use_dictionary=["signal", *map(str, Signal)],
            column_encoding=dict.fromkeys(["person", "time"], "DELTA_BINARY_PACKED"),
            write_statistics=["person", "signal"],
            store_schema=False,
        ) as writer,
    ):
        yield writer
    sync(file)
