"""Formats with one record a line and no header: JSON Lines, and cells between spaces."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from shared.errors import InputError
from shared.tables.limits import MAX_NESTING, MAX_TITLE_ROWS
from shared.tables.rows import IRREGULAR, MALFORMED, Faults, Rows, lines_in_copy, tidy_copy
from shared.tables.sources import Expected, Match
from shared.tables.text import Text
from shared.tables.workspace import Workspace, literal

_SAMPLED_OBJECTS = 1_000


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
    objects = filter(None, map(_object, itertools.islice(text.lines(), _SAMPLED_OBJECTS)))
    paths = list(dict.fromkeys(path for record in objects for path in _paths(record)))
    header = [".".join(path) for path in paths]
    if not (match := expected.match(header)):
        raise expected.mismatch([header])
    # Writers leave out null fields, so a role that the sample lacks may still come.
    chosen = {role: tuple(names[0].split(".")) for role, names in match.source.columns.items() if names}
    chosen = {role: path for role, path in chosen.items() if path not in paths}
    chosen |= {role: paths[position] for role, position in match.positions.items()}
    pointers = (
        "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in p) for p in chosen.values()
    )
    cells = {role: f"nullif(parts[{place}], '')" for place, role in enumerate(chosen, 1)}
    parts = f"json_extract_string(c0, [{', '.join(map(literal, pointers))}])"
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

    def numbered(lines: Iterator[str]) -> Iterator[tuple[int, Sequence[str]]]:
        return ((number, [record]) for number, line in enumerate(lines, 1) if (record := line.strip()))

    def tidied(report: Callable[[float], None]) -> Rows:
        faults: Faults = {}
        path = text.file.path.with_suffix(".tidy")
        copy = tidy_copy(path, numbered(text.judged_whole().lines(report)), 1, faults)
        [(count, first)] = space.run(f"SELECT count(*), min(line) FROM {copy} WHERE NOT ({valid})")
        if count:
            faults[MALFORMED] = (count, first)
        relation = f"(SELECT line, {parts} AS parts FROM {copy} WHERE {valid})"
        return Rows(match, cells, relation, lines_in_copy(space, relation), faults=faults)

    def locate(records: Sequence[int], total: int) -> list[int]:
        return text.locate(records, total, 0, (number for number, _ in numbered(text.lines())))

    lines = text.sql(1, "delim = '\x1f', quote = '', escape = ''")
    check = f"CASE WHEN c0 IS NULL THEN false WHEN {quickly_valid or valid} THEN true ELSE {IRREGULAR} END"
    return Rows(match, cells, f"(SELECT {parts} AS parts FROM {lines} WHERE {check})", locate, tidied=tidied)


def _object(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
        return record if isinstance(record, dict) and "".join(record).encode() else None
    except (ValueError, RecursionError):
        return None


def _paths(record: dict[str, Any], depth: int = 1) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth < MAX_NESTING:
            yield from ((key, *path) for path in _paths(value, depth + 1))
        else:
            yield (key,)
