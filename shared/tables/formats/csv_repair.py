"""Delimited text as records, with every line accounted for whatever is wrong with its quotes."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from shared.errors import LimitError
from shared.tables.limits import MAX_LINE, MAX_OPEN_QUOTES, MAX_TITLE_ROWS

Record = tuple[int, list[str] | str | None]
"""A line number and what starts there: a row's cells, a block of regular rows, or None for broken quotes."""


@dataclass(frozen=True)
class Dialect:
    """How a delimited file separates and quotes its cells."""

    delimiter: str
    quoted: bool = True

    def sql(self) -> str:
        """The options of DuckDB's `read_csv` for this dialect."""
        quote = '"' if self.quoted else ""
        return f"delim = '{self.delimiter}', quote = '{quote}', escape = '{quote}'"

    def pattern(self, width: int) -> str:
        """Matches one line of `width` cells that every reader of CSV reads alike."""
        mark = re.escape(self.delimiter)
        cell = rf'(?:[^"{mark}\n]*+|"(?:[^"\n]++|"")*+")' if self.quoted else rf"[^{mark}\n]*+"
        return rf"{cell}(?:{mark}{cell}){{{width - 1}}}\n"

    def line(self, cells: Mapping[int, str], width: int) -> str:
        """A row with the given cells, by position, and all others empty."""
        written = [""] * width
        for position, cell in cells.items():
            written[position] = '"' + cell.replace('"', '""') + '"' if self.quoted else cell
        return self.delimiter.join(written) + "\n"

    def records(
        self, blocks: Iterator[str], is_regular: Callable[[str], bool] | None = None
    ) -> Iterator[Record]:
        """A block for which `is_regular` holds is passed on whole, which is ten times as fast."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE))
        ahead: list[str] = []  # the lines still to be read, last first
        number, open_quotes = 1, 0
        while ahead or (block := next(blocks, "")):
            if not ahead and is_regular and number > MAX_TITLE_ROWS + 1 and is_regular(block):
                yield number, block
                number += block.count("\n")
                continue
            ahead = ahead or _last_first(block)
            taken = [line := ahead.pop()]
            cells: list[str] | None
            if not self.quoted or '"' not in line:
                cells = [] if line == "\n" else line.rstrip("\n").split(self.delimiter)
            else:
                try:
                    cells = self._split(_continued(taken, ahead, blocks), strict=True)
                except csv.Error:
                    open_quotes += len(taken) > 1
                    ahead += reversed(taken[1:])
                    taken, cells = [line], self._despite_quotes(line.rstrip("\n"))
            if open_quotes > MAX_OPEN_QUOTES:
                raise LimitError(
                    f"By line {number:,}, more than {MAX_OPEN_QUOTES} quotes are opened and never closed. "
                    "Export it again as proper CSV."
                )
            yield number, cells
            number += len(taken)

    def _split(self, lines: Iterator[str], *, strict: bool) -> list[str]:
        return next(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict))

    def _despite_quotes(self, line: str) -> list[str] | None:
        if self.delimiter == "\t":  # most writers of TSV quote nothing
            return line.split("\t")
        return None if line.count('"') % 2 else self._split(iter([line]), strict=False)


def _last_first(block: str) -> list[str]:
    return io.StringIO(block).readlines()[::-1]


def _continued(taken: list[str], ahead: list[str], blocks: Iterator[str]) -> Iterator[str]:
    """The line in `taken`, and as many more as an open quote asks for."""
    size = 0
    while (size := size + len(taken[-1])) < MAX_LINE:
        yield taken[-1]
        ahead += () if ahead else _last_first(next(blocks, ""))
        if not ahead:
            return
        taken.append(ahead.pop())
