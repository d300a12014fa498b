"""A table's order lines as arrays of numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from shared.arrays import NO_TIME, Flags, Floats, Integers
from shared.errors import InputError
from shared.placeholders import is_blank
from shared.tables.dates import DateOrder, parse
from shared.tables.table import Table
from store_agent.orders import names, values
from store_agent.orders.exports import TRACE, Export, check_understood, declared_words
from store_agent.orders.groups import group, or_alone
from store_agent.orders.lines import money
from store_agent.orders.lines.columns import UNREAD_TIME, Columns
from store_agent.orders.lines.meanings import Meanings
from store_agent.orders.lines.sources import ETSY
from store_agent.orders.lines.vocabulary import Vocabulary
from store_agent.orders.lines.words import Event, Status
from store_agent.orders.options import OrderOptions

_DAY = 86_400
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
    """Lines of one copy never repeat each other. A copy is an export, or a row that lists its items."""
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
    def joined(cls, parts: Sequence[Lines]) -> Lines:
        """The lines of several files, one after another."""
        if len(parts) == 1:
            return parts[0]
        lines = cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))
        firsts = np.cumsum([0, *(int(part.copy.max(initial=-1)) + 1 for part in parts[:-1])])
        return replace(lines, copy=lines.copy + np.repeat(firsts, [len(part.copy) for part in parts]))


def read_lines(table: Table, words: Words, options: OrderOptions, needs_times: bool) -> tuple[Lines, Export]:
    """Interpret the cells of one table, each distinct text once, and say how they were understood."""
    usual_order = DateOrder.MONTH_FIRST if table.source is ETSY else None
    columns = Columns(table, options.date_order or usual_order)
    if options.customer_column:  # no other column may stand in for the one that was named
        columns.drop("other_customer")
    meanings = Meanings(table, columns, declared_words(options))
    check_understood(meanings.words, columns.size, "a purchase")

    def referral(name: Callable[[str], str], *roles: str) -> Any:
        first = columns.together(roles[0], lambda texts: words.referrals.numbers([*map(name, texts)]))
        return (
            np.where(first > 0, first, referral(name, roles[1]))
            if roles[1:] and roles[1] in columns
            else first
        )

    def skus(texts: Sequence[str]) -> Integers:
        if any(text.startswith("[") and _LIST.match(text) for text in texts):
            raise InputError("Its column of items holds lists. Export it with one row for each item.")
        return words.items.numbers(names.without_float_marks(texts))

    item = columns.together("item", skus)
    title = columns.together("title", words.items.numbers)
    quantity, order_status = columns.together("quantity", values.quantities), meanings.order_status
    amount = money.line_amounts(columns, item, quantity)
    if (refund := meanings.event == Event.REFUND).any():
        quantity = np.where(refund, -np.abs(quantity), quantity)
        order_status = np.where(refund & (item == 0) & (title == 0), np.int8(Status.REFUNDED), order_status)
    campaign = referral(names.campaign_name, "campaign", "other_campaign")
    if "landing" in columns:
        campaign = np.where(campaign > 0, campaign, referral(names.landing_campaign, "landing"))
    rating = columns.each("rating", values.rating, np.float32)
    if "rating" in columns and np.isnan(rating).all() and not all(map(is_blank, columns.counts("rating")[0])):
        raise InputError(f"Its column '{table.columns['rating']}' holds no numbers. Correct --rating-column.")
    time, notes = _times(table, columns, needs_times)
    order, customer = columns.numbers("order"), columns.together("customer", words.customers.numbers)
    if "items" in table.roles:
        copy = columns.record
    elif table.joins:
        copy = np.searchsorted(table.joins, columns.record, "right")
    else:
        copy = _copies(order, (time, customer), (item, title, quantity))
    lines = Lines(
        record=columns.record,
        copy=copy,
        order=order,
        customer=customer,
        other_customer=columns.together("other_customer", words.customers.numbers),
        item=item,
        title=title,
        quantity=quantity,
        taken_off=money.taken_off(table, columns, quantity, amount),
        amount=amount,
        rating=rating,
        time=time,
        updated=columns.numbers("updated"),
        status=meanings.status,
        order_status=order_status,
        is_part=columns.each("parent", values.is_set, bool),
        event=meanings.event,
        referrer=referral(names.referrer_host, "referrer", "other_referrer"),
        campaign=campaign,
    )
    return lines, Export(
        table.label, table.source.name, table.columns, (*meanings.words,), table.notes + notes
    )


def _copies(order: Integers, heads: tuple[Integers, Integers], cells: Sequence[Any]) -> Integers:
    """How often each line's order has stood in the file before, as it has in exports that were joined.

    `heads` are the time and the customer. A file is taken as joined if most orders that stand in several
    places have the same `cells` in each. In any other, the lines of one order are merely scattered.
    """
    once = np.broadcast_to(0, len(order))
    starts = np.flatnonzero(np.diff(order, prepend=-1))
    if np.diff(np.sort(order[starts])).all():
        return once
    time, customer = (head[starts] for head in heads)
    orders = group(or_alone(order[starts]), group(time), customer)
    runs = group(
        orders,
        *(
            group(np.nan_to_num(1e3 * np.add.reduceat(c, starts, dtype=float)).clip(-1e18, 1e18))
            for c in cells
        ),
    )
    if len(starts) - 1 - runs.max() <= (len(starts) - 1 - orders.max()) / 2:
        return once
    ranked = np.argsort(runs, kind="stable")
    earlier = np.empty(len(runs), np.int64)
    earlier[ranked] = np.arange(len(runs)) - runs[ranked].searchsorted(runs[ranked])
    return np.repeat(earlier, np.diff(starts, append=len(order)))


def _times(table: Table, columns: Columns, needed: bool) -> tuple[Integers, tuple[str, ...]]:
    """Each line's time, and a note of those whose cell holds none that is plausible."""
    time, now = columns.numbers("time", NO_TIME), int(datetime.now(UTC).timestamp())
    # If many lines are ahead of the clock by less than a year, it is the clock that is wrong.
    ahead = time > now + 2 * _DAY
    unread = (time == UNREAD_TIME) | (ahead if ahead.sum() <= TRACE * len(time) else time > now + 366 * _DAY)
    if "clock" in columns:
        time = np.where(time > 0, time + columns.each("clock", _seconds_of_day, np.int32), time)
    if needed and len(time) and (time == NO_TIME).all():
        raise InputError("This method needs the time of each purchase. Name its column with --time-column.")
    if not unread.any():
        return time, ()
    [place] = table.places([int(columns.record[unread].min())], columns.size)
    if needed:
        raise InputError(f"The time at {place} cannot be read. Write it like 2025-10-07 09:50:26.")
    note = (
        f"Rows whose time is unreadable, before 1973 or in the future: {unread.sum():,} (first: {place}). "
        "They count as purchases without a time."
    )
    return np.where(unread, NO_TIME, time), (note,)


def _seconds_of_day(text: str) -> int:
    return (parse(f"2000-01-01 {text.strip()}") or 0) % _DAY
