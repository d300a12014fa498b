"""One open file or in-memory table, as SQL with a text column for each role."""

from collections.abc import Callable, Sequence
from typing import Any

import duckdb

from shared.errors import InputError, LimitError
from shared.progress import Progress, silent
from shared.runtime.resources import shortage
from shared.tables.formats.rows import Faults, Rows
from shared.tables.limits import SAMPLE_ROWS, TOO_LONG
from shared.tables.workspace import Workspace

_NOT_THE_FILES_FAULT = (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException)


class Table:
    """An open file whose source has been recognised."""

    def __init__(self, space: Workspace, label: str, rows: Rows, progress: Progress = silent) -> None:
        self.space = space
        self.label = label
        self.source = rows.match.source
        self.columns = {
            role: rows.match.header[place].strip() for role, place in rows.match.positions.items()
        }
        """The name of the column that was found for each role."""
        self.header = [name.strip() for name in rows.match.header]
        self.sample, self.notes = rows.match.sample, rows.match.notes
        self.roles = frozenset(rows.cells)
        """The roles that may have values."""
        self._rows = rows
        self._progress = progress

    @property
    def rows(self) -> str:
        """A subquery with a column for each of the source's roles. An empty cell is NULL."""
        roles = {**dict.fromkeys(self.source.columns, "NULL::VARCHAR"), **self._rows.cells}
        selected = ", ".join(f'{sql} AS "{role}"' for role, sql in roles.items())
        return f"(SELECT {selected} FROM {self._rows.relation})"

    @property
    def faults(self) -> Faults:
        """The rows that are missing from `rows` because they cannot be read. Complete after a full scan."""
        return self._rows.faults

    @property
    def joins(self) -> Sequence[int]:
        """The first record of each file that was appended with its header. Complete after a full scan."""
        return self._rows.joins

    def scan(
        self, statement: Callable[[str], str], progress: Progress | None = None
    ) -> list[tuple[Any, ...]]:
        """Run `statement(self.rows)`; if the file proves irregular, run it again on a mended copy."""
        return self._fetch(lambda: self.space.db.execute(statement(self.rows)).fetchall(), progress)

    def arrow(self, query: Callable[[str], str]) -> Any:
        """`scan`, into an Arrow table whose rows are in the file's order."""
        # DuckDB would make a join of a long IN list, and a join returns rows in any order.
        self.space.db.execute("SET disabled_optimizers = 'in_clause'; SET arrow_large_buffer_size = true")
        return self._fetch(lambda: self.space.db.sql(query(self.rows)).to_arrow_table(), None)

    def head(self, role: str) -> list[str]:
        """A role's filled cells in the first rows."""
        position = self._rows.match.positions.get(role)
        if position is not None and (cells := [*filter(None, self.sample.of(position))]):
            return cells
        found = self.scan(lambda rows: f'SELECT "{role}" FROM {rows} LIMIT {2 * SAMPLE_ROWS}')
        return [cell for (cell,) in found if cell]

    def places(self, records: Sequence[int], total: int) -> list[str]:
        """Where some of the `total` records stand, such as 'orders.csv line 7'."""
        return [self.place(line) for line in self._rows.locate(records, total)] if records else []

    def place(self, line: int) -> str:
        """Name a line of this file, for a message."""
        return f"{self.label} {self._rows.unit} {line}"

    def _fetch[Result](self, query: Callable[[], Result], progress: Progress | None) -> Result:
        report, stage = progress or self._progress, f"Reading {self.label}"
        try:
            return self.space.watch(query, report, stage)
        except _NOT_THE_FILES_FAULT:
            raise
        except duckdb.Error as error:
            if self._rows.mended is None or shortage(error):
                raise unreadable(error) from None
        self._rows = self._rows.mended(lambda done: report(stage, done))
        return self._fetch(query, progress)


def unreadable(error: duckdb.Error) -> Exception:
    """Why DuckDB could not read a file. Its own message quotes the row, so it is never passed on."""
    if shortage(error):
        return error  # `workspace` names what ran out
    if "Maximum line size" in str(error):
        return LimitError(TOO_LONG)
    return InputError("It is damaged or cut short. Export or copy it again.")
