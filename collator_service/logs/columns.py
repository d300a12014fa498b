"""Finds a file's columns, confirms them by their values, and asks where a guess would be weak."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager

from collator_service.logs.options import FileOptions, LogOptions
from collator_service.logs.reports import Skip
from collator_service.logs.sources import CLIENTS
from shared.errors import InputError
from shared.placeholders import is_blank
from shared.progress import Progress, silent
from shared.tables import times
from shared.tables.inputs import Input
from shared.tables.reading import open_table
from shared.tables.sources import Source, plain
from shared.tables.table import Table
from shared.tables.workspace import Workspace

_ZEEK_CONNECTION = r"C[0-9A-Za-z]{14,18}"
_HOST = r"[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}\.?"
_URL = r"(https?://|www\.)\S+"
_EPOCH = r"1[5-9]\d{8}(\d{3}){0,3}(\.\d+)?|13\d{15}"
"""Recent times as numbers: since 1970 in any unit, or as Chrome writes them."""
_NEARLY_ALL = 0.9


def opened(
    space: Workspace, given: Input, kinds: Sequence[Source], options: FileOptions, progress: Progress = silent
) -> AbstractContextManager[Table]:
    """Open a file of one of these kinds, with the columns that the operator named or set aside."""
    named = {k.removesuffix("_column"): name for k, name in vars(options).items() if k.endswith("_column")}
    encoding, sheet, ignored = options.encoding, options.sheet, options.ignored
    return open_table(space, given, kinds, named, encoding, sheet=sheet, ignored=ignored, progress=progress)


def confirm(table: Table, options: LogOptions) -> None:
    """Refuse a log in which a column is not what its name suggests, or one that matters has no role."""
    found, ignored = table.columns, {*map(plain, options.ignored)}
    unused = [name for name in table.header if name not in found.values() and plain(name) not in ignored]
    if not options.person_column and plain(person := found.get("person", "")) == "uid":
        ids = _values(table, person)
        if _look_like(ids, _ZEEK_CONNECTION) or (_client(table) and len({*ids}) == len(ids) > 1):
            raise InputError(
                f"Its column '{person}' seems to number connections, not people. "
                "Name the right one with --person-column."
            )
    has_sites = "url" in found or "host" in found
    if not options.query_column and (query := found.get("query")):
        asked = [*{*_values(table, query)}]
        if _look_like(asked, _HOST) and (len(asked) > 2 or not has_sites):
            raise InputError(
                f"Its column '{query}' holds host names, as in a DNS log. "
                f"Give --host-column {query}, or --query-column {query} if people searched for them."
            )
    for name in () if has_sites else unused:
        if "refer" not in name.lower() and _look_like(_values(table, name), _URL):
            raise InputError(
                f"Its column '{name}' holds URLs. Name it with --url-column, or with --ignore-columns."
            )
    if "time" in found:
        return
    dated = times.unread_columns(table)
    for name in unused:
        is_number = not plain(name).endswith("id") and _look_like(_values(table, name), _EPOCH)
        if is_number or name in dated:
            raise InputError(
                f"Its column '{name}' holds times, and rows expire from their own time. "
                "Name it with --time-column if it is the time of the visit, or else with --ignore-columns."
            )


def advice(table: Table) -> dict[str, str]:
    """For each reason for skipping, say what to do if it applies to every row of this file."""
    person = "Name the column that holds people's IDs with --person-column."
    if client := _client(table):
        person = f"It has no user names. If each address is one person's, give --person-column {client}."
    host = "Name the column of the sites that people visited with --url-column or --host-column."
    no_host = Skip.EMPTY, Skip.SCHEME, Skip.ADDRESS, Skip.INTRANET, Skip.BAD_URL
    consent = "Write yes or no there, or pass over the column with --ignore-columns."
    return {Skip.NO_PERSON: person, Skip.UNCLEAR_CONSENT: consent, **dict.fromkeys(map(str, no_host), host)}


def _client(table: Table) -> str | None:
    return next((name for name in table.header if plain(name) in map(plain, CLIENTS)), None)


def _values(table: Table, name: str) -> list[str]:
    return [cell for cell in table.sample.of(table.header.index(name)) if not is_blank(cell)]


def _look_like(values: Sequence[str], pattern: str) -> bool:
    return sum(bool(re.fullmatch(pattern, value)) for value in values) > _NEARLY_ALL * len(values)
