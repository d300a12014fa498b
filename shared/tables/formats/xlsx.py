"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastexcel
from pyarrow import compute

from shared.errors import InputError, LimitError
from shared.runtime.resources import shortage
from shared.tables.formats import csv
from shared.tables.formats.csv_repair import Dialect
from shared.tables.formats.rows import Rows
from shared.tables.limits import (
    CELLS_PER_FILLED,
    MAX_SHEET_CELLS,
    MAX_TITLE_ROWS,
    MAX_WORKBOOK_BYTES,
    SPARE_CELLS,
)
from shared.tables.sources import Expected, Match

_FILLED_CELL = re.compile(rb"""r=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>""")
_BLOCK = 1 << 20
_LONG_NUMBER = re.compile(r"[1-9]\d{15,}")


def read(path: Path, expected: Expected, sheet: str | None) -> Rows:
    """Copy the sheet that has the expected columns to a CSV file, row for line."""
    try:
        _check_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        if sheet and sheet not in book.sheet_names:
            raise InputError(
                f"It has no sheet '{sheet}', only: {', '.join(book.sheet_names)}. Correct --sheet."
            )
        grids = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_arrow()
            for name in ([sheet] if sheet else book.sheet_names)
        }
        name, header_row, match = _find_header(grids, expected)
        rows = _rows(grids[name])
        match = expected.confirmed(match, lambda: rows[header_row:])
        for position in set(match.positions.values()):
            _mark_rounded(book, name, rows, position)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError) as error:
        if shortage(error):
            raise
        raise InputError("It is a zip archive or a damaged workbook. Unpack it, or save it again.") from None
    records = enumerate(rows[header_row:], header_row + 1)
    return replace(csv.mend(path, Dialect(","), match, records), unit="row")


def _check_size(path: Path) -> None:
    """A sheet is held as a full grid, so one stray cell in a far corner would take all memory."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise LimitError(f"The workbook unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                _check_span(archive.read(name))


def _check_span(xml: bytes) -> None:
    filled, columns, last_row = 0, {b"A"}, 0
    for start in range(0, len(xml), _BLOCK):  # a list of all cells would be several times the sheet's size
        end = xml.find(b">", start + _BLOCK) + 1 or len(xml)
        if cells := _FILLED_CELL.findall(xml, start, end):
            filled += len(cells)
            columns.update(column for column, _ in cells)
            last_row = max(last_row, *map(int, {row for _, row in cells}))
    last_column = max(columns, key=_column_number)
    if _column_number(last_column) * last_row > min(MAX_SHEET_CELLS, SPARE_CELLS + CELLS_PER_FILLED * filled):
        raise LimitError(
            f"A sheet spans too many cells: it reaches column {last_column.decode()} and row {last_row:,}. "
            "Delete any stray cell there, or save the sheet as CSV."
        )


def _column_number(letters: bytes) -> int:
    return letters[-1] - 64 + (26 * _column_number(letters[:-1]) if len(letters) > 1 else 0)


def _find_header(grids: dict[str, Any], expected: Expected) -> tuple[str, int, Match]:
    heads = {name: _rows(grid.slice(0, MAX_TITLE_ROWS + 1)) for name, grid in grids.items()}

    def headers(name: str) -> Iterator[tuple[str, int, Match]]:
        return ((name, n, match) for n, row in enumerate(heads[name], 1) if (match := expected.match(row)))

    found = [header for name in heads if (header := next(headers(name), None))]
    if len(found) > 1:
        raise InputError(
            f"Several of its sheets could be read: {', '.join(name for name, _, _ in found)}. "
            "Choose one with --sheet, or save each as a file."
        )
    if not found:
        raise expected.mismatch(row for head in heads.values() for row in head)
    return found[0]


def _rows(grid: Any) -> list[list[str]]:
    """Line breaks become spaces, so that a row's number is its line in the copy."""
    columns = (compute.replace_substring_regex(cells.fill_null(""), "[\r\n]+", " ") for cells in grid.columns)
    return [*map(list, zip(*(cells.to_pylist() for cells in columns), strict=True))]


def _mark_rounded(book: fastexcel.ExcelReader, name: str, rows: list[list[str]], position: int) -> None:
    """Excel keeps 15 digits of a number. Longer ones are written so that the rules for IDs see the loss."""
    long = [number for number, row in enumerate(rows) if _LONG_NUMBER.fullmatch(row[position])]
    if long:
        first = book.load_sheet(name, header_row=None, skip_rows=long[0], n_rows=1)
        if first.available_columns()[position].dtype != "string":
            for number in long:
                rows[number][position] = f"{float(rows[number][position]):.14E}"
