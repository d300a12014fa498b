"""One pass over a log, which keeps of each URL only its front, its search terms and its link token."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import duckdb
import pyarrow

from collator_service.logs import consent
from collator_service.logs.ingest.buffers import numbers
from collator_service.logs.ingest.distinct import Column
from collator_service.logs.options import LogOptions
from collator_service.logs.sources import NO_VALUE
from collator_service.logs.terms import hosts, queries
from shared.arrays import NO_TIME, Integers
from shared.errors import InputError
from shared.recipe.options import Signal
from shared.runtime.resources import shortage
from shared.tables import times
from shared.tables.dates import DateOrder
from shared.tables.sources import plain
from shared.tables.table import Table

ROWS_AT_ONCE = 100_000
_BYTES_AT_ONCE = 32_000_000
_BATCHES_AHEAD = 2
_TOKEN = r"^[^?#]*\?(?:[^#]*?&)??sl_id=([0-9a-fA-F]{64})(?:[&#\s]|$)"

_QUERY_STRING = r"\??[\w.%\[\]-]+=\S*"
"""In the logs of web servers, a column called `query` is the end of the URL and no search."""
_DAMAGED = "It is damaged, or changed while being read. Copy it again."
_CLOCKS = ["%H:%M:%S", "%H:%M:%S.%n", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]


class Irregular(InputError):
    """The file has a row that DuckDB cannot read in place. DuckDB's own message would quote it."""


@dataclass(frozen=True)
class Batch:
    """Some consecutive rows of a log."""

    texts: dict[str, Column]
    """By the names of `_cells`, and 'token' if one is wanted. A blank cell is ''."""
    times: Integers
    consent: Integers
    """0, or the code of the skip that a consent or opt-out column asks for."""
    checksums: Integers
    """Of each row's content. A new DuckDB may change them, which costs one overlap."""


class Extractor:
    """The query that reads one log."""

    def __init__(self, table: Table, options: LogOptions, with_tokens: bool) -> None:
        self._table = table
        cells = _cells(table)
        self.kinds = list(cells)
        """The columns that make a row's content."""
        if with_tokens and "url" in table.roles:
            cells["token"] = f"if(contains(url, 'sl_id='), regexp_extract(url, '{_TOKEN}', 1), '')"
        texts = ", ".join(f"coalesce({sql}, '') AS {name}" for name, sql in cells.items())
        seconds, refusal = _seconds(table, options.date_order), consent.skip_code(table, options.ignored)
        self._selected = f"coalesce({seconds}, {NO_TIME}) AS time, {refusal}::TINYINT AS refusal, {texts}"
        self._names = list(cells)

    def batches(self, report: Callable[[float], None]) -> Generator[Batch]:
        """The rows in the file's order. The next batches are read while the caller works on this one."""
        db = self._table.space.db
        hashes = ", ".join(f"hash({name}) AS {name}_hash" for name in self._names)
        hashed = f"SELECT *, {hashes} FROM (SELECT {self._selected} FROM {self._table.rows})"
        content = ", ".join(["time", *(f"{name}_hash" for name in self.kinds)])
        query = f"SELECT *, hash(hash({content})) AS checksum FROM ({hashed})"
        db.execute("SET streaming_buffer_size = '32MB'; SET arrow_large_buffer_size = true")
        report(0.0)
        try:
            reader = db.sql(query).to_arrow_reader(ROWS_AT_ONCE)
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            raise _fault(error) from None
        with reader, ThreadPoolExecutor(1) as thread:
            ahead = deque(thread.submit(self._next, reader) for _ in range(_BATCHES_AHEAD))
            while batch := ahead.popleft().result():
                ahead.append(thread.submit(self._next, reader))
                yield batch
                report(done / 100 if (done := db.query_progress()) >= 0 else 1.0)

    def _next(self, reader: pyarrow.RecordBatchReader) -> Batch | None:
        pieces, count, size = [], 0, 0
        try:
            while (
                count < ROWS_AT_ONCE and size < _BYTES_AT_ONCE and (piece := next(reader, None)) is not None
            ):
                pieces.append(piece)
                count, size = count + len(piece), size + piece.nbytes
        except (OSError, pyarrow.ArrowException) as error:
            raise _fault(error) from None
        if not count:
            return None
        rows = pyarrow.concat_batches(pieces)
        texts = {name: Column(rows[name], numbers(rows[f"{name}_hash"])) for name in self._names}
        checksums, refusals = numbers(rows["checksum"]), numbers(rows["refusal"])
        # A refused row counts twice, so a file in which someone has since consented is a new one.
        return Batch(texts, numbers(rows["time"]), refusals, checksums << (refusals != 0))


def _fault(error: Exception) -> Exception:
    return OSError(lack.value) if (lack := shortage(error)) else Irregular(_DAMAGED)


def _cells(table: Table) -> dict[str, str]:
    """SQL for 'person' and each signal that the file has. 'other_host' is a host column beside the URLs."""
    roles, cells, url, asked = table.roles, {"person": "person"}, "url", []
    if table.source.name.startswith("Squid"):  # it doubles a backslash, and writes what is not ASCII as %xx
        cells["person"] = r"coalesce(try(url_decode(replace(person, '\\', '\'))), person)"
    if "office" in roles:  # Zscaler gives the location as the user of a request that nobody signed in for
        cells["person"] = "CASE WHEN person IS DISTINCT FROM office THEN person END"
    named = [role for role in ("url", "host") if role in roles]
    for name, role in zip((Signal.HOST, "other_host"), named, strict=False):
        cells[name] = f"regexp_extract({role}, '{hosts.FRONT}')"
    if table.source.name == "W3C" and named:  # Blue Coat writes an HTTPS tunnel as tcp://host:443
        cells[Signal.HOST] = f"regexp_replace({cells[Signal.HOST]}, '^(tcp|ssl)://', '')"
    if "query" in roles:
        asked.append(_unless("query", f"{NO_VALUE}|{_QUERY_STRING}"))
    if "url" in roles:
        if "host" in roles:  # some proxies log only the path as the URL
            url = "if(url ^@ '/', host || url, url)"
        if "query_string" in roles:
            url += " || if(query_string <> '-', '?' || ltrim(query_string, '?'), '')"
        asked.append(queries.search_terms(f"({url})"))
    if asked:
        cells[Signal.QUERY] = ", ".join(asked)
    if "topic" in roles:
        cells[Signal.TOPIC] = _unless("topic", NO_VALUE)
    return cells


def _unless(cell: str, pattern: str) -> str:
    return rf"CASE WHEN NOT regexp_full_match({cell}, '\s*(?:{pattern})\s*') THEN {cell} END"


def _seconds(table: Table, order: DateOrder | None) -> str:
    if "zone" in table.roles:
        return "epoch_us(try_strptime(time || zone, '[%d/%b/%Y:%H:%M:%S%z]')) // 1000000"
    seconds = times.seconds(table, "time", order, needed=True)
    if "clock" in table.columns and plain(table.columns.get("time", "")) == "date":
        clock = f"epoch_us(try_strptime(trim(clock), {_CLOCKS})::TIME) // 1000000"
        return f"({seconds}) + if(contains(time, ':'), 0, coalesce({clock}, 0))"
    return seconds
