"""Opens a file or table in whatever format it is, and recognises its source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb

from shared.errors import InputError
from shared.progress import Progress, silent
from shared.tables.formats import csv, jsonl, log_lines, parquet
from shared.tables.formats.rows import Rows
from shared.tables.formats.text import Text
from shared.tables.inputs import File, Input, label_of
from shared.tables.sources import Expected, Match, Source
from shared.tables.table import Table, unreadable
from shared.tables.workspace import Workspace

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zX": "compressed with xz",
    b"BZh9": "compressed with bzip2",
    b"%PDF": "a PDF document",
}


@contextmanager
def open_table(
    space: Workspace,
    given: Input,
    sources: Sequence[Source],
    named: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    *,
    sheet: str | None = None,
    ignored: Sequence[str] = (),
    progress: Progress = silent,
) -> Iterator[Table]:
    """Open a file for one block. Errors in the block gain its name, and its copies are removed after."""
    name, expected = space.name(), Expected(sources, named or {}, ignored=ignored)
    try:
        table = load_table(space, given, expected, encoding, sheet, progress, name)
        with naming(table.label):
            yield table
        space.db.unregister(name)
    finally:
        for copy in space.folder.glob(f"{name}.*"):
            copy.unlink()


def load_table(
    space: Workspace,
    given: Input,
    expected: Expected,
    encoding: str | None = None,
    sheet: str | None = None,
    progress: Progress = silent,
    name: str = "",
) -> Table:
    """Open a file or table for as long as `space` lasts. Its content tells its format."""
    label = label_of(given)
    name = name or space.name()
    with naming(label):
        try:
            if isinstance(given, Path):
                file = File.at(given, space.folder / f"{name}.given")
                rows = _read_file(
                    space, file, expected, encoding, sheet, partial(progress, f"Checking {label}")
                )
            else:
                rows = parquet.read_frame(space, given, name, expected)
        except duckdb.Error as error:
            raise unreadable(error) from None
    return Table(space, label, rows, progress)


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Say which file an `InputError` is about."""
    try:
        yield
    except InputError as error:
        raise (error if label in str(error) else type(error)(f"Cannot use {label}. {error}")) from None


def _read_file(
    space: Workspace,
    file: File,
    expected: Expected,
    encoding: str | None,
    sheet: str | None,
    report: Callable[[float], None],
) -> Rows:
    magic = file.head(4)
    if magic in _OTHER_FORMATS:
        raise InputError(f"It is {_OTHER_FORMATS[magic]}. Give CSV, TSV, JSON Lines, Parquet or xlsx.")
    if magic == b"PAR1":
        return parquet.read_parquet(space, file.unpacked(), expected)
    if magic == b"PK\x03\x04":
        from shared.tables.formats import xlsx  # slow to import

        return xlsx.read(file.unpacked(), expected, sheet)
    text = Text.of(file, encoding, has_option=bool(expected.flag))
    if not any(line.strip() for line in text.lines()):
        return _nothing(expected.general)
    if any(source.headerless for source in expected.sources):
        text = log_lines.unwrapped(text, report)
    rows = jsonl.read(space, text, expected) or csv.read(text, expected)
    if rows.mended and not text.is_utf8:
        return rows.mended(report)
    if file.gzipped:  # DuckDB would not look at its checksums
        text.count_lines(report)
    return rows


def _nothing(source: Source) -> Rows:
    """An empty file, such as a log that was just rotated."""
    cells = dict.fromkeys(source.columns, "NULL::VARCHAR")
    return Rows(Match(source, (), {}), cells, "range(0)", lambda records, total: [])
