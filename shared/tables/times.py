"""A column of times as SQL. DuckDB reads the column's usual spelling, and `dates.parse` any other."""

import re
from collections import Counter

from duckdb.func import FunctionNullHandling
from duckdb.sqltypes import BIGINT, VARCHAR

from shared.errors import InputError
from shared.placeholders import is_blank
from shared.tables.dates import (
    MAX_TIME,
    MIN_TIME,
    NUMERIC_DATE,
    DateOrder,
    epoch_of,
    is_date,
    is_time,
    layout,
    parse,
)
from shared.tables.table import Table
from shared.tables.workspace import literal

_SAMPLED_TIMES = 20
# DuckDB's casts misread other text: 07-10-25 is the year 7, and TIMESTAMP drops an offset or ' PM'.
_ISO = r"(19[89]|20\d)\d-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:[0-5]\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?)?)?"


def seconds(table: Table, role: str, order: DateOrder | None = None, needed: bool = False) -> str:
    """SQL over `table.rows` for seconds since 1970, or NULL.

    Where times are `needed`, a column that cannot be read, or whose day and month cannot be told
    apart, is an error. Otherwise such times are NULL: they are never guessed.
    """
    if role not in table.roles:
        return "NULL::BIGINT"
    cell = f'"{role}"'
    texts = [text for text in dict.fromkeys(table.head(role)) if not is_blank(text) and text.strip("0-: ")]
    sample = texts[:: len(texts) // _SAMPLED_TIMES + 1]
    readable = [*filter(is_time, sample)]
    if needed and sample and not readable:
        raise InputError(
            f"Its column '{table.columns.get(role, role)}' holds no times that can be read. "
            "Write them like 2025-10-07 09:50:26, or name another column."
        )
    if order is None and any(re.match(NUMERIC_DATE, text) for text in readable):
        order = _date_order(table, role, needed)
    fallback = table.space.name()
    table.space.db.create_function(
        fallback,
        lambda text: text and parse(text, order),
        [VARCHAR],
        BIGINT,
        null_handling=FunctionNullHandling.SPECIAL,
    )
    [(usual, _)] = Counter(_reader(cell, text, order) for text in readable or [""]).most_common(1)
    return f"CASE WHEN {cell} IS NOT NULL THEN coalesce({usual}, {fallback}({cell})) END"


def unread_columns(table: Table) -> list[str]:
    """The names of the columns that hold dates and have no role."""
    unused = [
        (position, name) for position, name in enumerate(table.header) if name not in table.columns.values()
    ]
    return [
        name for position, name in unused if any(map(is_date, [*filter(None, table.sample.of(position))][:3]))
    ]


def _reader(cell: str, example: str, order: DateOrder | None) -> str:
    """SQL that reads times written like `example`, and gives NULL for those that it might misread."""
    written = layout(example, order)
    if written is None and re.fullmatch(r"[0-9]+(\.[0-9]+)?", example):
        ticks, lead = epoch_of(float(example)) or (1, 0)
        number = f"(floor(try_cast({cell} AS DOUBLE) / {ticks}) - {lead})"
        return f"CASE WHEN {number} BETWEEN {MIN_TIME} AND {MAX_TIME - 1} THEN {number}::BIGINT END"
    if written is None or re.fullmatch(_ISO, example):
        types = {f"regexp_full_match({cell}, '{_ISO}')": "TIMESTAMPTZ"}
        if written and example.startswith("20") and "." not in example:
            # LIKE, and a cast that knows no zones, are each three times as fast.
            shape = f"{cell} LIKE '20{re.sub('[0-9]', '_', example[2:])}'"
            types = {shape: "TIMESTAMPTZ" if "%z" in written else "TIMESTAMP"} | types
        casts = (f"WHEN {guard} THEN epoch_us(try_cast({cell} AS {kind}))" for guard, kind in types.items())
        return f"CASE {' '.join(casts)} END // 1000000"
    # %Y accepts a year of two digits, which is then implausible. A list saves parsing each cell twice.
    parsed = f"try(epoch_us(try_strptime({cell}, {literal(written)})::TIMESTAMPTZ)) // 1000000"
    return f"list_filter([{parsed}], lambda s: s BETWEEN {MIN_TIME} AND {MAX_TIME - 1})[1]"


def _date_order(table: Table, role: str, needed: bool) -> DateOrder | None:
    """One date after the 12th settles the whole column."""
    a, b = (
        f"""try_cast(regexp_extract("{role}", {literal(NUMERIC_DATE)}, {n}) AS INTEGER)""" for n in (1, 2)
    )
    signs = "max(a) > 12, max(b) > 12, bool_or(a <> b)"
    [(day_first, month_first, differ)] = table.scan(
        lambda rows: f"SELECT {signs} FROM (SELECT {a} AS a, {b} AS b FROM {rows})"
    )
    if day_first != month_first or not differ:
        return DateOrder.MONTH_FIRST if month_first else DateOrder.DAY_FIRST
    if needed:
        mixed = "some dates with the day first and some with the month first"
        cause = mixed if day_first else "dates such as 01/02/2025, in which the day could be first or second"
        raise InputError(
            f"Its column '{table.columns.get(role, role)}' has {cause}. "
            "Give --date-order day-first or --date-order month-first."
        )
    return None
