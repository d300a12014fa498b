"""One pass over a log, which keeps of each URL only its front, its search terms and its link token."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import duckdb
import pyarrow

from collator_service.logs import hosts, queries
from collator_service.logs.buffers import numbers
from collator_service.logs.distinct import Column
from shared.arrays import NO_TIME, Integers
from shared.errors import InputError
from shared.recipe.options import Signal
from shared.tables import times
from shared.tables.table import Table

ROWS_AT_ONCE = 100_000
_BATCHES_AHEAD = 2
_TOKEN = r"^[^?#]*\?(?:[^#]*?&)??sl_id=([0-9a-fA-F]{64})(?:[&#\s]|$)"

# Some proxies log only the path as the URL.
_URL_OR_HOST = """CASE WHEN coalesce(url, '-') = '-' THEN host
    WHEN url ^@ '/' AND NOT url ^@ '//' THEN host || url ELSE url END"""


class Irregular(InputError):
    """The file has a row that DuckDB cannot read in place. DuckDB's own message would quote it."""

    def __init__(self, message: str = "It is damaged, or changed while being read. Copy it again.") -> None:
        super().__init__(message)


@dataclass(frozen=True)
class Batch:
    texts: dict[str, Column]
    """'person', and those of 'host', 'query', 'topic' and 'token' that the file has. A blank cell is ''."""
    times: Integers
    checksum: int
    """Of the rows' content, whatever their order. A new DuckDB may change it, which costs one overlap."""


class Cut:
    def __init__(self, table: Table, order: times.DateOrder | None, with_tokens: bool) -> None:
        self._table = table
        roles = table.roles
        self._visited = (
            _URL_OR_HOST if {"url", "host"} <= roles else min(roles & {"url", "host"}, default="NULL")
        )
        cells = {"person": "person"}
        if roles & {"url", "host"}:
            cells[Signal.HOST] = f"regexp_extract(visited, '{hosts.FRONT}')"
        if asked := ["nullif(query, '-')"] * ("query" in roles) + [queries.search_terms("visited")] * (
            "url" in roles
        ):
            cells[Signal.QUERY] = ", ".join(asked)
        if "topic" in roles:
            cells[Signal.TOPIC] = "topic"
        self._content = ", ".join(["time", *(f"{name}_hash" for name in cells)])
        if with_tokens and "url" in roles:
            cells["token"] = f"if(contains(visited, 'sl_id='), regexp_extract(visited, '{_TOKEN}', 1), '')"
        seconds = times.seconds(table, "time", order, needed=True)
        texts = ", ".join(f"coalesce({sql}, '') AS {name}" for name, sql in cells.items())
        self._selected = f"coalesce({seconds}, {NO_TIME}) AS time, {texts}"
        self._names = list(cells)

    def batches(self, report: Callable[[float], None]) -> Generator[Batch, None, None]:
        """The rows in the file's order. The next batches are read while the caller works on this one."""
        db = self._table.space.db
        rows = f"(SELECT *, {self._visited} AS visited FROM {self._table.rows})"
        hashes = ", ".join(f"hash({name}) AS {name}_hash" for name in self._names)
        hashed = f"SELECT *, {hashes} FROM (SELECT {self._selected} FROM {rows})"
        query = f"SELECT *, hash(hash({self._content})) AS checksum FROM ({hashed})"
        db.execute("SET streaming_buffer_size = '32MB'; SET arrow_large_buffer_size = true")
        report(0.0)
        try:
            reader = db.sql(query).to_arrow_reader(ROWS_AT_ONCE)
        except (duckdb.InvalidInputException, duckdb.IOException):
            raise Irregular from None
        with reader, ThreadPoolExecutor(1) as thread:
            ahead = deque(thread.submit(self._next, reader) for _ in range(_BATCHES_AHEAD))
            while batch := ahead.popleft().result():
                ahead.append(thread.submit(self._next, reader))
                yield batch
                report(done / 100 if (done := db.query_progress()) >= 0 else 1.0)

    def _next(self, reader: pyarrow.RecordBatchReader) -> Batch | None:
        pieces, count = [], 0
        try:
            while count < ROWS_AT_ONCE and (piece := next(reader, None)) is not None:
                pieces.append(piece)
                count += len(piece)
        except (OSError, pyarrow.ArrowException):
            raise Irregular from None
        if not count:
            return None
        rows = pyarrow.concat_batches(pieces)
        texts = {name: Column(rows[name], numbers(rows[f"{name}_hash"])) for name in self._names}
        return Batch(texts, numbers(rows["time"]), int(numbers(rows["checksum"]).sum()))
