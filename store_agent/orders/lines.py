"""A table's order lines as arrays of numbers. Each distinct text is fetched and interpreted once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from shared.arrays import NO_TIME, Flags, Floats, Integers
from shared.errors import InputError
from shared.tables import times
from shared.tables.table import Table
from store_agent.orders import cells, names
from store_agent.orders.cells import Event, Status
from store_agent.orders.options import OrderOptions

_NUMERIC_ROLES = ("time", "updated", "order", "items")


class Vocabulary:
    """Numbers for texts, the same in every file. The empty text is 0."""

    def __init__(self) -> None:
        self._numbers = {"": 0}

    def numbers(self, texts: Sequence[str]) -> Integers:
        known = self._numbers
        return np.array([known.setdefault(text, len(known)) for text in texts], np.int32)

    @property
    def texts(self) -> list[str]:
        return list(self._numbers)


@dataclass(frozen=True)
class Words:
    customers: Vocabulary = field(default_factory=Vocabulary)
    items: Vocabulary = field(default_factory=Vocabulary)
    """SKUs and titles alike, since a title stands in for a missing SKU."""
    referrals: Vocabulary = field(default_factory=Vocabulary)


@dataclass(frozen=True)
class Lines:
    """One entry per order line. Texts are numbers in `Words`, as the file spells them; 0 is none."""

    record: Integers
    copy: Integers
    """Two lines with the same `copy` are never repeats of each other."""
    order: Integers
    customer: Integers
    other_customer: Integers
    item: Integers
    title: Integers
    quantity: Floats
    taken_off: Floats
    time: Integers
    updated: Integers
    status: Integers
    order_status: Integers
    is_part: Flags
    is_other_event: Flags
    referrer: Integers
    campaign: Integers

    @classmethod
    def joined(cls, parts: Sequence["Lines"]) -> "Lines":
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))


def read_lines(table: Table, number: int, words: Words, options: OrderOptions, needs_times: bool) -> Lines:
    """`number` tells this table from the others."""
    table.keep()
    columns = _Columns(table, options, needs_times)
    table.release()
    if needs_times and len(columns.record) and (columns.time == NO_TIME).all():
        raise InputError("This method needs the time of each purchase. Name its column with --time-column.")

    event = columns.read("event", cells.event)
    item, title = (columns.coded(role, words.items) for role in ("item", "title"))
    quantity = columns.read("quantity", cells.quantity)
    refund = event == Event.REFUND
    order_status = np.maximum.reduce(
        [
            columns.read("order_status", cells.status),
            columns.read("cancelled_at", cells.is_set) * Status.CANCELLED,
            (refund & (item == 0) & (title == 0)) * Status.REFUNDED,
        ]
    )
    none_if_blank = partial(cells.quantity, blank=0.0)
    campaign = columns.coded("campaign", words.referrals, names.campaign_name)
    landing = columns.coded("landing", words.referrals, names.landing_campaign)
    return Lines(
        record=columns.record,
        copy=(number << 40) + columns.record * ("items" in table.roles),  # one file may hold an event twice
        order=columns.order,
        customer=columns.coded("customer", words.customers),
        other_customer=columns.coded("other_customer", words.customers) * (not options.customer_column),
        item=item,
        title=title,
        quantity=np.where(refund, -np.abs(quantity), quantity),
        taken_off=sum(np.abs(columns.read(role, none_if_blank)) for role in ("refunded", "withdrawn")),
        time=columns.time,
        updated=columns.updated,
        status=columns.read("status", cells.status).astype(np.int8),
        order_status=order_status.astype(np.int8),
        is_part=columns.read("parent", cells.is_set),
        is_other_event=event == Event.OTHER,
        referrer=columns.coded("referrer", words.referrals, names.referrer_host),
        campaign=np.where(campaign > 0, campaign, landing),
    )


class _Columns:
    """Each column as its distinct texts, with '' first, and each line's place among them."""

    def __init__(self, table: Table, options: OrderOptions, needs_times: bool) -> None:
        db, rows, roles = table.space.db, table.rows, set(table.roles)
        selected = {"time": times.seconds(table, "time", options.date_order, needs_times)}
        selected["updated"] = times.seconds(table, "updated", options.date_order)
        selected["order"] = f'CASE WHEN {_HAS_ORDER} THEN (hash(trim("order")) >> 1)::BIGINT END'
        selected = {role: sql for role, sql in selected.items() if role in roles}
        if needs_times and "time" in roles:
            selected["dated"] = "trim(time) <> ''"
        if "items" in roles and not {"item", "title"} & roles:
            rows, selected["record"] = _one_row_per_item(rows, roles), "record"
            roles |= {"item", "title", "quantity"}
        self._texts: dict[str, list[str]] = {}
        for role in sorted(roles.difference(_NUMERIC_ROLES)):
            kind = table.space.name()
            db.execute(
                f'CREATE TYPE {kind} AS ENUM (SELECT DISTINCT "{role}" FROM {rows} WHERE "{role}" NOTNULL)'
            )
            [texts] = db.execute(f"SELECT unnest(enum_range(NULL::{kind}))").fetchnumpy().values()
            self._texts[role] = ["", *texts.tolist()]
            selected[role] = f'enum_code("{role}"::{kind})::INTEGER + 1' if len(texts) else "0"
        blanks = {"time": NO_TIME, "dated": "false"}
        query = ", ".join(
            f'coalesce({sql}, {blanks.get(role, 0)}) AS "_{role}"' for role, sql in selected.items()
        )
        found = {
            name[1:]: np.asarray(a)
            for name, a in db.execute(f"SELECT {query} FROM {rows}").fetchnumpy().items()
        }
        self._places = found
        size = len(next(iter(found.values())))
        self.record = found.get("record", np.arange(size))
        self.time = found.get("time", np.full(size, NO_TIME))
        self.updated, self.order = (
            found.get(role, np.zeros(size, np.int64)) for role in ("updated", "order")
        )
        if "dated" in found and len(unread := self.record[found["dated"] & (self.time == NO_TIME)]):
            [place] = table.places([int(unread[0])], size)
            raise InputError(f"The time at {place} cannot be read. Write it like 2025-10-07 09:50:26.")

    def read(self, role: str, meaning: Callable[[str], Any]) -> Any:
        return self._spread(role, np.array([meaning(text) for text in self._texts.get(role, [""])]))

    def coded(self, role: str, vocabulary: Vocabulary, spell: Callable[[str], str] | None = None) -> Any:
        texts = self._texts.get(role, [""])
        return self._spread(role, vocabulary.numbers([*map(spell, texts)] if spell else texts))

    def _spread(self, role: str, values: Any) -> Any:
        return (
            values[self._places[role]] if role in self._texts else np.broadcast_to(values, len(self.record))
        )


_HAS_ORDER = """lower(trim("order")) NOT IN ('', '0', '-', 'na', 'n/a', 'null', 'none', '(not set)')"""


def _one_row_per_item(rows: str, roles: set[str]) -> str:
    """An event that is no purchase or refund, or that lists no items, stays one row."""
    listed = "json_extract(try_cast(items AS JSON), '$[*]')"
    counts = "lower(event) LIKE '%purchase' OR lower(event) = 'refund'"
    entries = f"CASE WHEN ({counts}) AND len({listed}) > 0 THEN {listed} ELSE [NULL] END"
    kept = ", ".join(f'"{role}"' for role in sorted(roles - {"quantity"}))
    return (
        f"(SELECT record, {kept}, entry->>'item_id' AS item, entry->>'item_name' AS title, "
        f"entry->>'quantity' AS quantity FROM (SELECT *, unnest({entries}) AS entry "
        f"FROM (SELECT row_number() OVER () - 1 AS record, * FROM {rows})))"
    )
