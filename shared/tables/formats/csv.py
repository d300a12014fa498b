"""CSV, TSV and their like.

DuckDB reads a regular file in place, in its strict mode only: its lenient modes drop rows in silence.
At the first irregular row a mended copy is written, in which every row is still on its own line number.
"""

import heapq
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from shared.errors import InputError
from shared.tables.formats.csv_repair import Dialect, Record
from shared.tables.formats.rows import IRREGULAR, MALFORMED, UNDECODABLE, Faults, Rows, count_fault
from shared.tables.formats.text import Text, is_undecoded
from shared.tables.limits import MAX_TITLE_ROWS
from shared.tables.sources import Expected, Match, plain
from shared.tables.workspace import literal

_DELIMITERS = ",\t;|"
_FAR_DOWN = 50_000


def read(text: Text, expected: Expected) -> Rows:
    """Find the header and the delimiter, and describe the rows below it to DuckDB."""
    delimiter, header_line, match = _find_header(text, expected)
    # A spreadsheet that saves an unquoted source again quotes it like any other.
    is_resaved = delimiter != "\t" or '"' in next(itertools.islice(text.lines(), header_line - 1, None))
    dialect = Dialect(delimiter, match.source.quoted or is_resaved)

    def first_rows() -> Iterator[list[str]]:
        below = (cells for line, cells in dialect.records(text.blocks()) if line > header_line)
        return (cells for cells in below if isinstance(cells, list) and cells != match.header)

    match = expected.confirmed(match, first_rows)

    def mended(report: Callable[[float], None]) -> Rows:
        records = _body(text.judged_whole().blocks(report), dialect, match, header_line)
        return mend(text.file.path, dialect, match, records)

    rows = _rows(text, dialect, match, header_line)
    first = min(match.positions.values())
    name = match.header[first].strip()
    filled = f"coalesce({', '.join(rows.cells.values())}, '')"
    # Most rows start with a visible character, which spares them the slow rtrim.
    is_empty = f"CASE WHEN {filled} BETWEEN '!' AND '~' THEN false ELSE rtrim({filled}) = '' END"
    is_header = f"c{first} IN ({', '.join(literal(start + name) for start in ('', ' ', chr(0xFEFF)))})"
    check = f"CASE WHEN {is_empty} OR {is_header} THEN {IRREGULAR} ELSE true END"
    return replace(rows, relation=f"{rows.relation} WHERE {check}", mended=mended)


def mend(path: Path, dialect: Dialect, match: Match, records: Iterable[Record]) -> Rows:
    """Fill out short rows, and blank out empty rows, malformed ones and the header of an appended export."""
    faults: Faults = {}
    joins: list[int] = []
    written = 0
    width, positions = len(match.header), list(match.positions.values())
    names = [plain(match.header[position]) for position in positions]
    first_name = match.header[positions[0]].strip()

    def row(line: int, cells: Sequence[str] | None) -> str:
        if cells is None or "".join(cells[width:]).strip():
            return count_fault(faults, MALFORMED, line)
        wanted = [cells[position] if position < len(cells) else "" for position in positions]
        if first_name in wanted[0] and [*map(plain, wanted)] == names:
            joins.append(written)
            return ""
        if not "".join(cells).strip():
            return ""
        if is_undecoded("".join(wanted)):
            return count_fault(faults, UNDECODABLE, line)
        return dialect.line(dict(zip(positions, wanted, strict=True)), width)

    def texts() -> Iterator[str]:
        nonlocal written
        next_line = 1
        for line, cells in records:
            text = cells if isinstance(cells, str) else row(line, cells)
            yield "\n" * (line - next_line) + text
            next_line = line + (lines := text.count("\n"))
            written += lines if isinstance(cells, str) else bool(text)

    rows = _rows(Text.written(path.with_suffix(".mended"), texts()), dialect, match, 0)
    # Only in a file of one column does DuckDB take a blank line for a row.
    relation = f"{rows.relation} WHERE c0 IS NOT NULL" if width == 1 else rows.relation
    return replace(rows, relation=relation, faults=faults, joins=joins)


def _rows(text: Text, dialect: Dialect, match: Match, header_line: int) -> Rows:
    def locate(records: Sequence[int], total: int) -> list[int]:
        if max(records) > _FAR_DOWN and text.count_lines() == header_line + total:
            return [header_line + 1 + record for record in records]
        starts = itertools.chain.from_iterable(
            range(line, line + (cells.count("\n") if isinstance(cells, str) else cells != []))
            for line, cells in _body(text.blocks(), dialect, match, header_line)
        )
        found, passed = {}, 0
        for record in sorted(set(records)):
            found[record], passed = next(itertools.islice(starts, record - passed, None), 0), record + 1
        return [found[record] for record in records]

    above = itertools.takewhile(lambda record: record[0] <= header_line, dialect.records(text.blocks()))
    padding = match.source.short_rows and not dialect.quoted  # with quotes, DuckDB's padding can lose rows
    options = f"{dialect.sql()}, skip = {sum(1 for _ in above)}, null_padding = {padding}"
    cells = {role: f"c{position}" for role, position in match.positions.items()}
    return Rows(match, cells, text.sql(len(match.header), options), locate)


def _body(blocks: Iterator[str], dialect: Dialect, match: Match, header_line: int) -> Iterator[Record]:
    """The records under the header, with blocks of regular rows left whole."""
    mark = re.escape(dialect.delimiter)
    odd = rf'[ "{mark}]*+\n|[ "]*+{re.escape(match.header[0].strip())}[ "]*+[{mark}\n]'
    regular = re.compile(rf"(?:(?!{odd}){dialect.pattern(len(match.header))})*+")
    records = dialect.records(
        blocks, lambda block: bool(regular.fullmatch(block)) and not is_undecoded(block)
    )
    return itertools.dropwhile(lambda record: record[0] <= header_line, records)


def _find_header(text: Text, expected: Expected) -> tuple[str, int, Match]:
    """The highest row that some source fits, under the delimiter that splits it most."""
    head = "".join(itertools.islice(text.lines(), MAX_TITLE_ROWS + 1))

    def rows(delimiter: str) -> Iterator[tuple[int, str, Sequence[str]]]:
        return ((line, delimiter, cells) for line, cells in Dialect(delimiter).records(iter([head])) if cells)

    for line, delimiter, cells in heapq.merge(
        *map(rows, _DELIMITERS), key=lambda row: (row[0], -len(row[2]))
    ):
        if match := expected.match(cells):
            if all(re.fullmatch("'.+'", cell.strip()) for cell in cells):
                raise InputError("Its cells stand in single quotes. Export it again with double quotes.")
            return delimiter, line, match
    raise expected.mismatch(cells for delimiter in _DELIMITERS for _, _, cells in rows(delimiter))
