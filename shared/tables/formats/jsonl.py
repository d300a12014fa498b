"""Formats with one record a line and no header: JSON Lines, and cells between spaces."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from shared.errors import InputError
from shared.tables.formats.rows import IRREGULAR, MALFORMED, UNDECODABLE, Faults, Rows, count_fault
from shared.tables.formats.text import Text, is_undecoded
from shared.tables.limits import MAX_NESTING, MAX_TITLE_ROWS, SAMPLE_ROWS
from shared.tables.sources import Expected, Match
from shared.tables.workspace import Workspace, literal

_NO_DELIMITER = "\x1f"


def read(space: Workspace, text: Text, expected: Expected) -> Rows | None:
    """None if the file is in neither format."""
    head = [line.strip() for line in itertools.islice(text.lines(), MAX_TITLE_ROWS)]
    start = "".join(head)[:100]
    if re.match(r"\[\s*[{\]]", start) or (start.startswith("{") and not any(map(_object, head))):
        raise InputError("It is JSON, but not one whole object a line. Save it as JSON Lines.")
    if start.startswith("{") or sum(bool(_object(line)) for line in head) * 2 >= len(head):
        return _json(space, text, expected)
    if any(expected.match([line]) for line in head[:1]):
        return None
    for shape in (source.headerless for source in expected.sources if source.headerless):
        fits = sum(bool(re.match(shape.pattern, line)) for line in head)
        if fits * 2 >= sum(map(bool, head)) and (match := expected.match(shape.names)):
            cells = {role: f"parts[{position + 1}]" for role, position in match.positions.items()}
            parts = "list_filter(string_split(replace(c0, chr(9), ' '), ' '), lambda cell: cell <> '')"
            valid = f"regexp_matches(trim(c0), {literal(f'^(?:{shape.pattern})')})"
            return _rows(space, text, match, cells, parts, valid)
    return None


def _json(space: Workspace, text: Text, expected: Expected) -> Rows:
    objects = filter(None, map(_object, itertools.islice(text.lines(), SAMPLE_ROWS)))
    records = [dict(_fields(record)) for record in objects]
    paths = list(dict.fromkeys(path for record in records for path in record))
    match = expected.require([".".join(path) for path in paths])
    match = expected.confirmed(match, lambda: ([*map(record.get, paths)] for record in records))
    # Writers leave out null fields, so a role that the sample lacks may still come.
    wanted = {}
    for role, names in match.source.columns.items():
        late = names if role in match.source.sparse else names[:1]
        if choices := [p for name in late if (p := tuple(name.replace(" ", "_").split("."))) not in paths]:
            wanted[role] = choices
    wanted |= {role: [paths[position]] for role, position in match.positions.items()}
    listed = list(dict.fromkeys(path for choices in wanted.values() for path in choices))
    pointers = ("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) for path in listed)
    parts = f"json_extract_string(c0, [{', '.join(map(literal, pointers))}])"
    cell = {path: f"nullif(parts[{place}], '')" for place, path in enumerate(listed, 1)}
    cells = {role: f"coalesce({', '.join(cell[path] for path in found)})" for role, found in wanted.items()}
    is_object = "starts_with(ltrim(c0), '{')"
    return _rows(space, text, match, cells, parts, f"{is_object} AND json_valid(c0)", quickly_valid=is_object)


def _rows(
    space: Workspace,
    text: Text,
    match: Match,
    cells: Mapping[str, str],
    parts: str,
    valid: str,
    quickly_valid: str = "",
) -> Rows:
    """`parts` is SQL that splits the line `c0`. `quickly_valid` leaves out the checks that `parts` makes."""

    def lines(text: Text) -> str:
        return text.sql(1, f"delim = '{_NO_DELIMITER}', quote = '', escape = ''")

    def numbered(text: Text, condition: str) -> str:
        return f"(SELECT row_number() OVER () AS line, c0 FROM {lines(text)}) WHERE {condition}"

    def rows(text: Text, condition: str) -> Rows:
        def locate(records: Sequence[int], total: int) -> list[int]:
            query = f"SELECT line FROM {numbered(text, condition)} LIMIT 1 OFFSET"
            return [space.run(f"{query} {record}")[0][0] for record in records]

        return Rows(match, cells, f"(SELECT {parts} AS parts FROM {lines(text)} WHERE {condition})", locate)

    def mended(report: Callable[[float], None]) -> Rows:
        faults: Faults = {}
        copy = Text.written(
            text.file.path.with_suffix(".mended"), _decoded(text.judged_whole().blocks(report), faults)
        )
        broken = numbered(copy, f"trim(c0, ' ' || chr(9)) <> '' AND NOT ({valid})")
        [(count, first)] = space.run(f"SELECT count(*), min(line) FROM {broken}")
        return replace(rows(copy, valid), faults=faults | ({MALFORMED: (count, first)} if count else {}))

    check = f"CASE WHEN c0 IS NULL THEN false WHEN {quickly_valid or valid} THEN true ELSE {IRREGULAR} END"
    return replace(rows(text, check), mended=mended)


def _decoded(blocks: Iterator[str], faults: Faults) -> Iterator[str]:
    start = 1
    for block in blocks:
        if is_undecoded(block):
            lines = enumerate(block.split("\n"), start)
            block = "\n".join(
                count_fault(faults, UNDECODABLE, n) if is_undecoded(line) else line for n, line in lines
            )
        start += block.count("\n")
        yield block.replace(_NO_DELIMITER, " ")


def _object(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line) if line.lstrip().startswith("{") else {}
        return record if "".join(record).encode() else None
    except ValueError, RecursionError:
        return None


def _fields(record: dict[str, Any], depth: int = 1) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each field's path, and the text of its value. That of a list or an object is empty."""
    for key, value in record.items():
        if isinstance(value, dict) and depth < MAX_NESTING:
            yield from (((key, *path), cell) for path, cell in _fields(value, depth + 1))
        else:
            yield (key,), str(value) if isinstance(value, str | int | float) else ""
