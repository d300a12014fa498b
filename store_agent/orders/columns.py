"""A table's columns out of DuckDB: times and order numbers as integers, and the rest as distinct texts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from shared.arrays import NO_TIME, Integers
from shared.errors import InputError
from shared.tables import times
from shared.tables.spellings import DateOrder
from shared.tables.table import Table
from shared.tables.workspace import literal
from store_agent.orders.names import BLANKS
from store_agent.orders.vocabulary import distinct

_FEW_LINES = 5_000
_NOT_TEXTS = ("time", "updated", "order", "items")
_ITEM_FIELDS = {"item": "item_id", "title": "item_name", "quantity": "quantity"}


class Columns:
    def __init__(self, table: Table, date_order: DateOrder | None, needs_times: bool) -> None:
        db, kept, roles = table.space.db, table.keep(), set(table.roles)
        selected = {
            "time": f"coalesce({times.seconds(table, 'time', date_order, needs_times)}, {NO_TIME})",
            "updated": times.seconds(table, "updated", date_order),
            "order": _order_number("time" if "time" in roles else "NULL"),
        }
        selected = {"record": "rowid"} | {role: sql for role, sql in selected.items() if role in roles}
        if needs_times and "time" in roles:
            selected["dated"] = f"({_says_something('time')})::INTEGER"
        if "items" in roles:
            db.execute(f"CREATE OR REPLACE TEMP TABLE item_rows AS {_one_row_per_item(kept, roles)}")
            kept, selected["record"] = "item_rows", "record"
            roles.update(_ITEM_FIELDS)
        query = ", ".join(f'coalesce({sql}, 0) AS "_{role}"' for role, sql in selected.items())
        found = db.execute(f"SELECT rowid AS line, {query} FROM {kept}").fetchnumpy()
        # DuckDB may return rows in any order once its optimiser has made a join of some expression.
        in_order = np.argsort(np.asarray(found.pop("line")), kind="stable")
        self._arrays = {name[1:]: np.asarray(array)[in_order] for name, array in found.items()}
        self.record: Integers = self._arrays["record"]
        self.size = len(self.record)
        self._texts: dict[str, list[str]] = {}
        for role in roles.difference(_NOT_TEXTS):
            self._texts[role], self._arrays[role] = _distinct(db, kept, f'"{role}"', self.size)
        table.release()
        if needs_times and self.size:
            self._check_times(table)

    def numbers(self, role: str, blank: int = 0) -> Integers:
        return self._arrays.get(role, np.broadcast_to(blank, self.size))

    def each(self, role: str, meaning: Callable[[str], Any], dtype: type = np.int8) -> Any:
        """What each line's cell means."""
        return self.together(role, lambda texts: np.array([meaning(text) for text in texts], dtype))

    def together(self, role: str, meanings: Callable[[Sequence[str]], Any]) -> Any:
        """`each`, where the meanings come from all of the column's distinct texts at once."""
        values = meanings(self._texts.get(role, [""]))
        return values[self._arrays[role]] if role in self._texts else np.broadcast_to(values, self.size)

    def _check_times(self, table: Table) -> None:
        untimed = self.numbers("time", NO_TIME) == NO_TIME
        if len(unread := self.record[untimed & (self.numbers("dated") > 0)]):
            [place] = table.places([int(unread.min())], self.size)
            raise InputError(f"The time at {place} cannot be read. Write it like 2025-10-07 09:50:26.")
        if untimed.all():
            raise InputError(
                "This method needs the time of each purchase. Name its column with --time-column."
            )


def _distinct(db: DuckDBPyConnection, rows: str, cell: str, size: int) -> tuple[list[str], Integers]:
    """A column's texts, after '', and each line's place among them."""
    if size <= _FEW_LINES:  # one query instead of three, for a folder of daily files
        [cells] = db.execute(f"SELECT coalesce({cell}, '') FROM {rows}").fetchnumpy().values()
        few, places = distinct(["", *cells.tolist()])
        return few, places[1:]
    found = f"SELECT DISTINCT {cell} FROM {rows} WHERE {cell} <> '' ORDER BY 1"
    [texts] = db.execute(f"CREATE OR REPLACE TEMP TABLE texts AS {found}; FROM texts").fetchnumpy().values()
    joined = f"SELECT {rows}.rowid AS line, texts.rowid::INT AS place FROM {rows} JOIN texts USING ({cell})"
    line, place = db.execute(joined).fetchnumpy().values()
    places = np.zeros(size, np.int32)
    places[line] = np.asarray(place) + 1
    return ["", *texts.tolist()], places


def _order_number(time: str) -> str:
    """1001.0 is 1001. Many orders share a number rounded to 5.12346E+12, so their times part them."""
    cell = 'trim("order")'
    number = (
        f"CASE WHEN {cell} LIKE '%.0' THEN {cell}[:-3] "
        f"WHEN contains({cell}, 'E+') THEN {cell} || {time} ELSE {cell} END"
    )
    return f"CASE WHEN {_says_something(number)} THEN (hash({number}) >> 1)::BIGINT END"


def _says_something(cell: str) -> str:
    return f"NOT list_contains([{', '.join(map(literal, sorted(BLANKS | {'0'})))}], lower(trim({cell})))"


def _one_row_per_item(rows: str, roles: set[str]) -> str:
    """An event that is no purchase or refund, or that lists no items, stays one row."""
    listed = "json_extract(try_cast(items AS JSON), '$[*]')"
    counts = "event ILIKE '%purchase%' OR event ILIKE '%refund%'"
    entries = f"CASE WHEN ({counts}) AND len({listed}) > 0 THEN {listed} ELSE [NULL] END"
    cells = {role: f'"{role}"' for role in roles}
    for role, key in _ITEM_FIELDS.items():
        cells[role] = f"coalesce(entry->>'{key}', {cells.get(role, 'NULL')})"
    selected = ", ".join(f'{sql} AS "{role}"' for role, sql in cells.items())
    return (
        f"SELECT record, {selected} FROM (SELECT rowid AS record, *, unnest({entries}) AS entry FROM {rows})"
    )
