"""A table's order lines as arrays of numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from shared.arrays import NO_TIME, Flags, Floats, Integers
from shared.errors import InputError
from shared.tables.table import Table
from store_agent.orders import names
from store_agent.orders.lines import values
from store_agent.orders.lines.columns import Columns
from store_agent.orders.lines.values import Event, Status
from store_agent.orders.lines.vocabulary import Vocabulary
from store_agent.orders.options import OrderOptions

_LIST = re.compile(r"""\[(["'{]|\d+, ?\d+[],])""")


@dataclass(frozen=True)
class Words:
    """The texts of all files, numbered."""

    customers: Vocabulary = field(default_factory=Vocabulary)
    items: Vocabulary = field(default_factory=Vocabulary)
    """SKUs and titles alike, since a title stands in for a missing SKU."""
    referrals: Vocabulary = field(default_factory=Vocabulary)


@dataclass(frozen=True)
class Lines:
    """One entry per order line. Texts are numbers in `Words`, as the file spells them; 0 is none."""

    record: Integers
    copy: Integers
    """Lines of one copy never repeat each other. A copy is a file, or an event that lists its items."""
    order: Integers
    customer: Integers
    other_customer: Integers
    item: Integers
    title: Integers
    quantity: Floats
    taken_off: Floats
    amount: Floats
    rating: Floats
    time: Integers
    updated: Integers
    status: Integers
    order_status: Integers
    is_part: Flags
    event: Integers
    referrer: Integers
    campaign: Integers

    @classmethod
    def joined(cls, parts: Sequence["Lines"]) -> "Lines":
        if len(parts) == 1:
            return parts[0]
        lines = cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))
        firsts = np.cumsum([0, *(int(part.copy.max(initial=-1)) + 1 for part in parts[:-1])])
        return replace(lines, copy=lines.copy + np.repeat(firsts, [len(part.copy) for part in parts]))


def read_lines(table: Table, words: Words, options: OrderOptions, needs_times: bool) -> Lines:
    """Interpret the cells of one table. Each distinct text is interpreted once."""
    columns = Columns(table, options.date_order, needs_times)

    def referral(role: str, name: Callable[[str], str]) -> Any:
        return columns.together(role, lambda texts: words.referrals.numbers([*map(name, texts)]))

    def skus(texts: Sequence[str]) -> Integers:
        if any(text.startswith("[") and _LIST.match(text) for text in texts):
            raise InputError("Its column of items holds lists. Export it with one row for each item.")
        return words.items.numbers(names.without_float_marks(texts))

    def statuses(role: str) -> Any:
        return columns.each(role, partial(values.status, column=table.columns.get(role, ""))).copy()

    if options.customer_column:  # no other column may stand in for the one that was named
        columns.drop("other_customer")
    event = columns.together("event", values.events)
    item = columns.together("item", skus)
    title = columns.together("title", words.items.numbers)
    quantity = columns.together("quantity", values.quantities)
    refunded, withdrawn = (
        columns.together(role, partial(values.quantities, blank=0)) for role in ("refunded", "withdrawn")
    )
    refund = event == Event.REFUND
    status = _for_whole_orders(statuses("status"), columns.numbers("order"))
    status[columns.each("cancelled", values.is_set, bool)] = Status.CANCELLED
    status[columns.each("returned", values.is_yes, bool)] = Status.RETURNED
    order_status = statuses("order_status")
    order_status[columns.each("cancelled_at", values.is_set, bool)] = Status.CANCELLED
    order_status[refund & (item == 0) & (title == 0)] = Status.REFUNDED
    campaign = referral("campaign", names.campaign_name)
    return Lines(
        record=columns.record,
        copy=columns.record if "items" in table.roles else np.broadcast_to(0, columns.size),
        order=columns.numbers("order"),
        customer=columns.together("customer", words.customers.numbers),
        other_customer=columns.together("other_customer", words.customers.numbers),
        item=item,
        title=title,
        quantity=np.where(refund, -np.abs(quantity), quantity),
        taken_off=np.abs(refunded) + np.abs(withdrawn),
        amount=_amounts(columns, quantity),
        rating=columns.each("rating", values.rating, np.float32),
        time=columns.numbers("time", NO_TIME),
        updated=columns.numbers("updated"),
        status=status,
        order_status=order_status,
        is_part=columns.each("parent", values.is_set, bool),
        event=event,
        referrer=referral("referrer", names.referrer_host),
        campaign=np.where(campaign > 0, campaign, referral("landing", names.landing_campaign)),
    )


def _amounts(columns: Columns, quantity: Floats) -> Floats:
    """What each line cost. A total that all lines of each order repeat is the order's, and is shared out."""
    amount: Floats = columns.together("amount", values.amounts)
    order = columns.numbers("order")
    if "amount" in columns and (continues := (order[1:] == order[:-1]) & (order[1:] != 0)).any():
        is_repeated = (amount[1:] == amount[:-1]) | np.isnan(amount[1:])
        if is_repeated[continues].all():
            opens = np.append(True, ~continues)
            number = np.cumsum(opens) - 1
            amount = amount[opens][number] / np.bincount(number)[number]
            if "price" in columns:
                amount = np.full(len(amount), np.nan)
    if "price" in columns:
        amount = np.where(np.isnan(amount), columns.together("price", values.amounts) * quantity, amount)
    return amount


def _for_whole_orders(status: Integers, order: Integers) -> Integers:
    """A status that stands on every order's first line, and on no other, is that of all its lines."""
    if status.any() and np.array_equal(opens := (np.diff(order, prepend=0) != 0) | (order == 0), status > 0):
        status = status[opens][np.cumsum(opens) - 1]
    return status
