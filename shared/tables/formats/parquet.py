"""Parquet files and in-memory tables, whose typed cells become the text that a CSV file would hold."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow

from shared.errors import InputError
from shared.tables.formats.rows import Rows, path_literal
from shared.tables.inputs import Frame
from shared.tables.limits import MAX_NESTING, SAMPLE_ROWS
from shared.tables.sources import Expected
from shared.tables.workspace import Workspace

_EXACT_BELOW = {"float": 2**24, "double": 2**53}


def read_parquet(space: Workspace, path: Path, expected: Expected) -> Rows:
    """Read a Parquet file in place."""
    return _rows(space, f"read_parquet({path_literal(path)}, hive_partitioning = false)", expected)


def read_frame(space: Workspace, frame: Frame, view: str, expected: Expected) -> Rows:
    """Register a pandas, Polars or Arrow table with DuckDB under the name `view`."""
    try:
        table = _from_pandas(frame) if hasattr(frame, "to_records") else pyarrow.table(frame)
    except pyarrow.ArrowException, ValueError, TypeError:
        raise InputError("It cannot be read as an Arrow table. Give each column one name and type.") from None
    if not table.num_columns:
        raise expected.mismatch([])
    space.db.register(view, table)
    return _rows(space, view, expected)


def _from_pandas(frame: Any) -> Any:
    """Named index levels become columns. A column that has no plain type in Arrow becomes text."""

    def column(cells: Any) -> Any:
        with suppress(pyarrow.ArrowException, OverflowError):
            array = pyarrow.array(cells, from_pandas=True)
            if not isinstance(array.type, pyarrow.BaseExtensionType) and array.type != pyarrow.float16():
                return array
        return pyarrow.array(cells.astype("string"))

    levels = [(name, frame.index.get_level_values(place)) for place, name in enumerate(frame.index.names)]
    named = [*((name, cells) for name, cells in levels if name and name not in frame), *frame.items()]
    return pyarrow.table([column(cells) for _, cells in named], [str(name) for name, _ in named])


def _rows(space: Workspace, relation: str, expected: Expected) -> Rows:
    found = space.db.sql(f"FROM {relation}")
    leaves = [
        leaf
        for place, (name, kind) in enumerate(zip(found.columns, found.types, strict=True), 1)
        for leaf in _leaves(name, f"#{place}", kind)
    ]
    match = expected.require([name for name, _ in leaves])
    first_rows = f"SELECT {', '.join(sql for _, sql in leaves)} FROM {relation} LIMIT {SAMPLE_ROWS}"
    match = expected.confirmed(match, lambda: space.run(first_rows))
    cells = {role: leaves[position][1] for role, position in match.positions.items()}
    return Rows(match, cells, relation, lambda records, total: [record + 1 for record in records], "row")


def _leaves(name: str, sql: str, kind: Any, depth: int = 1) -> Iterator[tuple[str, str]]:
    """Each column's dotted name, and SQL for its text. Columns are addressed by position, never by name."""
    if kind.id == "struct" and depth < MAX_NESTING:
        for place, (child, child_kind) in enumerate(kind.children, 1):
            yield from _leaves(f"{name}.{child}", f"struct_extract_at({sql}, {place})", child_kind, depth + 1)
    else:
        yield name, _as_text(sql, kind.id)


def _as_text(sql: str, kind: str) -> str:
    if kind in _EXACT_BELOW:
        # A larger number may have lost digits, and is written so that the rules for IDs see that.
        return (
            f"CASE WHEN isnan({sql}) THEN NULL "
            f"WHEN abs({sql}) >= {_EXACT_BELOW[kind]} THEN printf('%.17E', {sql}) "
            f"WHEN {sql} = trunc({sql}) THEN {sql}::BIGINT::VARCHAR ELSE {sql}::VARCHAR END"
        )
    if kind == "decimal":
        return f"regexp_replace({sql}::VARCHAR, '\\.0+$', '')"
    if kind == "timestamp with time zone":
        return f"make_timestamp(epoch_us({sql}))::VARCHAR"
    if kind == "blob":
        return f"coalesce(try(decode({sql})), lower(hex({sql})))"
    if kind in ("list", "array", "struct", "map"):
        return f"to_json({sql})::VARCHAR"
    return f"nullif({sql}::VARCHAR, '')"
