"""A table's columns out of DuckDB: times and order numbers as integers, and the rest as distinct texts."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from shared.arrays import NO_TIME, Integers
from shared.placeholders import BLANKS
from shared.runtime.resources import cores
from shared.tables import times
from shared.tables.dates import DateOrder
from shared.tables.table import Table
from shared.tables.workspace import literal
from store_agent.orders.lines.sources import BIGCOMMERCE

UNREAD_TIME = NO_TIME + 1
"""Stands for a cell that is filled, but holds no plausible time."""

_WORTH_THREADS = 20_000
_NOT_TEXTS = ("time", "updated", "order", "items")
_ITEM_FIELDS = {
    "item": ("item_id", "SKU"),
    "title": ("item_name", "Name"),
    "quantity": ("quantity", "Qty"),
    "price": ("price", "Unit Price"),
}
"""What Google Analytics and BigCommerce call each field of a listed item."""


class Columns:
    """One table in memory, by role. A role that the table lacks reads as empty cells."""

    def __init__(self, table: Table, date_order: DateOrder | None) -> None:
        roles, lists_items = set(table.roles), "items" in table.roles
        no_time = f"CASE WHEN {_says_something('time')} THEN {UNREAD_TIME} ELSE {NO_TIME} END"
        numbers = {
            "time": f"coalesce({times.seconds(table, 'time', date_order, needed=True)}, {no_time})",
            "updated": times.seconds(table, "updated", date_order),
            "order": _order_number("time" if "time" in roles else "NULL"),
        }
        numbers = {role: sql for role, sql in numbers.items() if role in roles}
        if lists_items:
            numbers["record"] = "record"
            roles.update(_ITEM_FIELDS)
        texts = sorted(roles.difference(_NOT_TEXTS))
        selected = [f"coalesce(({sql})::BIGINT, 0) AS _{role}" for role, sql in numbers.items()]
        selected += [f"coalesce(\"{role}\", '') AS _{role}" for role in texts]
        lines = partial(_item_rows, table) if lists_items else str
        found = table.arrow(lambda rows: f"SELECT {', '.join(selected)} FROM {lines(rows)}")
        self.size = len(found)
        self._arrays = {role: _joined(found[f"_{role}"].chunks, np.int64) for role in numbers}
        self._texts: dict[str, list[str]] = {}
        with ThreadPoolExecutor(cores()) as threads:
            each = threads.map if self.size > _WORTH_THREADS else map
            for role, column in zip(texts, each(_distinct, [found[f"_{r}"] for r in texts]), strict=True):
                self._texts[role], self._arrays[role] = column
        self.record: Integers = self._arrays["record"] if lists_items else np.arange(self.size)

    def numbers(self, role: str, blank: int = 0) -> Integers:
        """Each line's time or order number."""
        return self._arrays.get(role, np.broadcast_to(blank, self.size))

    def each(self, role: str, meaning: Callable[[str], Any], dtype: type = np.int8) -> Any:
        """What each line's cell means."""
        return self.together(role, lambda texts: np.array([meaning(text) for text in texts], dtype))

    def together(self, role: str, meanings: Callable[[Sequence[str]], Any]) -> Any:
        """`each`, where the meanings come from all of the column's distinct texts at once."""
        return self.spread(role, meanings(self._texts.get(role, [""])))

    def spread(self, role: str, values: NDArray[Any]) -> NDArray[Any]:
        """Each line's value, given one for each of the column's distinct texts."""
        return values[self._arrays[role]] if role in self._texts else np.broadcast_to(values, self.size)

    def counts(self, role: str) -> tuple[list[str], list[int]]:
        """A column's distinct texts, and the number of lines that have each."""
        if role not in self._texts:
            return [""], [self.size]
        return self._texts[role], np.bincount(self._arrays[role], minlength=1).tolist()

    def family(self, role: str) -> list[str]:
        """Those that the table has of `role`, `role_2` and so on."""
        return [name for name in self._texts if name.rstrip("0123456789") in (role, f"{role}_")]

    def drop(self, role: str) -> None:
        """Read a column as empty from now on."""
        self._texts.pop(role, None)

    def __contains__(self, role: str) -> bool:
        return role in self._texts


def _distinct(cells: Any) -> tuple[list[str], Integers]:
    """A column's texts, sorted since Arrow does that faster than Python, and each line's place among them."""
    if not (chunks := cells.dictionary_encode().chunks):
        return [""], np.zeros(0, np.int32)
    texts = chunks[-1].dictionary
    order = pc.sort_indices(texts)
    places = np.empty(len(texts), np.int32)
    places[_joined([order], np.uint64)] = np.arange(len(texts))
    in_order = texts.take(order).to_pylist()
    return in_order, places[_joined([chunk.indices for chunk in chunks], np.int32)]


def _joined(chunks: Sequence[Any], dtype: type) -> Integers:
    """Arrow's own `to_numpy` would import pandas."""
    return np.concatenate([np.zeros(0, dtype), *map(np.from_dlpack, chunks)])


def _order_number(time: str) -> str:
    """1001.0 is 1001. Many orders share a number rounded to 5.12346E+12, so their times part them."""
    cell = 'trim("order")'
    number = (
        f"CASE WHEN {cell} LIKE '%.0' THEN {cell}[:-3] "
        f"WHEN contains({cell}, 'E+') THEN {cell} || {time} ELSE {cell} END"
    )
    cleaned = f"CASE WHEN {_says_something(number)} THEN hash({number}) END"
    is_clean = """regexp_full_match("order", '[#A-Z]?[1-9][0-9]*')"""  # most are, and trimming is slow
    return f"""(CASE WHEN {is_clean} THEN hash("order") ELSE {cleaned} END >> 1)"""


def _says_something(cell: str) -> str:
    return f"NOT list_contains([{', '.join(map(literal, sorted(BLANKS | {'0'})))}], lower(trim({cell})))"


def _item_rows(table: Table, rows: str) -> str:
    """A row for each listed item. An event that is no purchase or refund, or lists none, stays one row."""
    if table.source is BIGCOMMERCE:  # Product ID: 7, Product Qty: 1, Product SKU: ...|Product ID: 8, ...
        entries = "coalesce(string_split(items, '|Product ID: '), [NULL])"
        field = "regexp_extract(entry, ', Product {1}: (.*?)(, Product [A-Z][A-Za-z ]+: |$)', 1, 's')"
    else:
        listed = "json_extract(try_cast(items AS JSON), '$[*]')"
        counts = "event ILIKE '%purchase%' OR event ILIKE '%refund%'"
        entries = f"CASE WHEN ({counts}) AND len({listed}) > 0 THEN {listed} ELSE [NULL] END"
        field = "entry->>'{0}'"
    cells = {role: f'"{role}"' for role in table.roles}
    for role, keys in _ITEM_FIELDS.items():
        cells[role] = f"coalesce({field.format(*keys)}, {cells.get(role, 'NULL')})"
    selected = ", ".join(f'{sql} AS "{role}"' for role, sql in cells.items())
    numbered = f"(SELECT row_number() OVER () - 1 AS record, * FROM {rows})"
    return f"(SELECT record, {selected} FROM (SELECT *, unnest({entries}) AS entry FROM {numbered}))"
