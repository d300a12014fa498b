"""CSV, TSV and their like.

DuckDB reads a regular file in place, in its strict mode only: its lenient modes drop rows in silence.
At the first irregular row the file is read again by Python's `csv`, which accounts for every line.
"""

import csv
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from shared.errors import LimitError
from shared.tables.limits import MAX_LINE, MAX_OPEN_QUOTES, MAX_TITLE_ROWS
from shared.tables.rows import IRREGULAR, MALFORMED, Faults, Rows, count_fault, lines_in_copy, tidy_copy
from shared.tables.sources import Expected, Match, plain
from shared.tables.text import Text
from shared.tables.workspace import Workspace, literal

Record = tuple[int, Sequence[str] | None]
"""The line on which a row starts, and its cells; None if its quotes make no sense."""

_DELIMITERS = ",\t;|"


def read(space: Workspace, text: Text, expected: Expected) -> Rows:
    delimiter, header_line, match = _find_header(text, expected)
    quoted = match.source.quoted

    def body(lines: Iterator[str]) -> Iterator[Record]:
        return itertools.dropwhile(
            lambda record: record[0] <= header_line, _records(lines, delimiter, quoted)
        )

    def tidied(report: Callable[[float], None]) -> Rows:
        return tidy(space, text.file.path, match, body(text.judged_whole().lines(report)))

    def locate(records: Sequence[int], total: int) -> list[int]:
        starts = (line for line, cells in body(text.lines()) if cells != [])
        return text.locate(records, total, header_line, starts)

    above = [*itertools.takewhile(lambda r: r[0] < header_line, _records(text.lines(), delimiter, quoted))]
    quote = "'\"'" if quoted else "''"
    dialect = (
        f"delim = '{delimiter}', quote = {quote}, escape = {quote}, skip = {len(above) + 1}, "
        f"null_padding = {match.source.short_rows and not quoted}"
    )
    cells = {role: f"c{position}" for role, position in match.positions.items()}
    first = min(match.positions.values())
    # An empty row, or the header again, as in exports that were joined end to end.
    name = literal(match.header[first].strip())
    odd = f"coalesce({', '.join(cells.values())}) IS NULL OR c{first} IN ({name}, ' ' || {name}, '\ufeff' || {name})"
    relation = f"{text.sql(len(match.header), dialect)} WHERE CASE WHEN {odd} THEN {IRREGULAR} ELSE true END"
    return Rows(match, cells, relation, locate, tidied=tidied)


def tidy(space: Workspace, path: Path, match: Match, records: Iterable[Record], unit: str = "line") -> Rows:
    """The rows under a header, without empty ones and repeats of the header. Short rows end in blanks."""
    faults: Faults = {}
    width, positions = len(match.header), list(match.positions.values())
    names = [plain(match.header[position]) for position in positions]
    first_name = match.header[positions[0]].strip()

    def regular() -> Iterator[tuple[int, Sequence[str]]]:
        for line, cells in records:
            if cells is None or (len(cells) > width and "".join(cells[width:]).strip()):
                count_fault(faults, MALFORMED, line)
                continue
            if len(cells) < width:
                cells = [*cells, *[""] * (width - len(cells))]
            wanted = [cells[position] for position in positions]
            if first_name in wanted[0] and [*map(plain, wanted)] == names:
                continue
            if wanted[0].strip() or "".join(cells).strip():
                yield line, wanted

    relation = tidy_copy(path.with_suffix(".tidy"), regular(), len(positions), faults)
    cells = {role: f"c{column}" for column, role in enumerate(match.positions)}
    return Rows(match, cells, relation, lines_in_copy(space, relation), unit, faults)


def _find_header(text: Text, expected: Expected) -> tuple[str, int, Match]:
    """The highest row that some source fits, under the delimiter that splits it most."""
    head = list(itertools.islice(text.lines(), MAX_TITLE_ROWS + 1))
    rows = [
        (line, delimiter, cells)
        for delimiter in _DELIMITERS
        for line, cells in _records(iter(head), delimiter, quoted=True)
        if cells
    ]
    for line, delimiter, cells in sorted(rows, key=lambda row: (row[0], -len(row[2]))):
        if match := expected.match(cells):
            return delimiter, line, match
    raise expected.mismatch(cells for _, _, cells in rows)


def _records(lines: Iterator[str], delimiter: str, quoted: bool) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE))
    ahead: list[str] = []  # lines to read again, last first
    number = open_quotes = 0
    while line := ahead.pop() if ahead else next(lines, ""):
        number += 1
        if not quoted or '"' not in line:
            yield number, [] if line == "\n" else line.rstrip("\n").split(delimiter)
            continue
        taken = [line]
        try:
            more = _continued(taken, ahead, lines)
            cells = next(csv.reader(more, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            ahead.extend(reversed(taken[1:]))
            open_quotes += len(taken) > 1
            if open_quotes > MAX_OPEN_QUOTES:
                raise LimitError(
                    f"By line {number:,}, more than {MAX_OPEN_QUOTES} quotes are opened and never closed. "
                    "Export it again as proper CSV."
                ) from None
            yield number, _despite_quotes(line.rstrip("\n"), delimiter)
        else:
            yield number, cells
            number += len(taken) - 1


def _continued(taken: list[str], ahead: list[str], lines: Iterator[str]) -> Iterator[str]:
    """The line in `taken`, and as many more as an open quote asks for."""
    yield taken[0]
    size = len(taken[0])
    while size < MAX_LINE and (line := ahead.pop() if ahead else next(lines, "")):
        taken.append(line)
        size += len(line)
        yield line


def _despite_quotes(line: str, delimiter: str) -> list[str] | None:
    if delimiter == "\t":  # most writers of TSV quote nothing
        return line.split(delimiter)
    if line.count('"') % 2:
        return None
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
