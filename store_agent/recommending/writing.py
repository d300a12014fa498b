"""Writes exports as CSV or Parquet, and reads back what one sent."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetFile, ParquetWriter

from shared.decoding import reading_of
from shared.errors import InputError
from shared.storage.files import replacing

_FORMULA_START = "^(?:\\s*[-+=@\uff0d\uff0b\uff1d\uff20]|[\t\r\n])"  # with their full-width forms
# A signed whole number computes nothing, and is how a phone in a mailing list is spelt.
_WHOLE_NUMBER = r"^[-+][0-9]+$"
_GUARD = re.compile(f"^'(?={_FORMULA_START[1:]})")
_ITEM_COLUMN = re.compile(r"item_id(_[0-9]+)?")


@dataclass(frozen=True)
class Written:
    """What an export wrote."""

    rows: int
    guarded_cells: int
    """CSV cells that were given a leading apostrophe, so that a spreadsheet keeps them as text."""


def write_table(path: Path, tables: Iterator[pa.Table], *, verbatim: bool = False) -> Written:
    """Write one or more parts of a table. The file is whole or absent, and only its owner can read it."""
    writer_type = {".csv": CSVWriter, ".parquet": ParquetWriter}.get(path.suffix.lower())
    if writer_type is None:
        raise InputError("The output file's name must end in .csv or .parquet.")
    first = next(tables)
    rows = guarded = 0
    with replacing(path) as file, writer_type(file, first.schema) as writer:
        for table in chain([first], tables):
            if writer_type is CSVWriter and not verbatim:
                table, cells = _guard_formulas(table)
                guarded += cells
            writer.write_table(table)
            rows += len(table)
    return Written(rows, guarded)


def read_sent(path: Path) -> Iterator[tuple[str, str]]:
    """The customer and item IDs of an export of recommendations, even one that a spreadsheet has saved."""
    try:
        rows = _read_rows(path)
        header = next(rows, [])
        customer = header.index("customer_id")
        first, *others = (at for at, name in enumerate(header) if _ITEM_COLUMN.fullmatch(name))
        for row in filter(any, rows):
            for at in (first, *others):
                if row[at]:
                    yield _GUARD.sub("", str(row[customer])), _GUARD.sub("", str(row[at]))
    except ValueError, IndexError, csv.Error:
        raise InputError(
            f"{path} is not a whole export of recommendations, with `customer_id` and `item_id` columns."
        ) from None


def _read_rows(path: Path) -> Iterator[Sequence[str]]:
    if path.suffix.lower() == ".parquet":
        file = ParquetFile(path)
        names = [name for name in file.schema_arrow.names if "_id" in name]
        yield names
        for batch in file.iter_batches(columns=names):
            yield from zip(*batch.to_pydict().values(), strict=True)
    else:
        text = str(reading_of(path.read_bytes()) or "")
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        yield from csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)


def _guard_formulas(table: pa.Table) -> tuple[pa.Table, int]:
    guarded = 0
    for at, column in enumerate(table.columns):
        if column.type != pa.string():
            continue
        texts = column.unique()
        formulas = texts.filter(pc.match_substring_regex(texts, _FORMULA_START))
        formulas = formulas.filter(pc.invert(pc.match_substring_regex(formulas, _WHOLE_NUMBER)))
        if len(formulas):
            risky = pc.is_in(column, formulas)
            guarded += pc.sum(risky).as_py()
            quoted = pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
            table = table.set_column(at, table.field(at), quoted)
    return table, guarded
