"""Reads a table's columns of statuses and events, and keeps count of how each word was read."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from shared.arrays import Integers
from shared.placeholders import is_blank
from shared.tables.table import Table
from store_agent.orders.exports import Word, count_words
from store_agent.orders.groups import distinct
from store_agent.orders.lines import words
from store_agent.orders.lines.columns import Columns
from store_agent.orders.lines.sources import GOOGLE_ANALYTICS, MAGENTO, PRESTASHOP
from store_agent.orders.lines.words import Event, Status
from store_agent.orders.values import words_of

_RECENT_DATE = re.compile(r"20[0-8]\d-\d\d-\d\d|\d\d?[./-]\d\d?[./-]20[0-8]\d")
_NAMES = {"none": "purchase", "paid": "purchase", "pending": "purchase (pending)"}
_NAMES |= {"failed": "payment failed", "other": "no purchase"}
"""What `inspect` calls a `Status` or an `Event`, where that is not its own name."""

# Where a line's columns disagree, anything that undoes the sale wins, and then an unknown word.
_SEVERITY = np.array([*Status], np.int8)
_SEVERITY[[Status.PAID, Status.FAILED]] = _SEVERITY[[Status.FAILED, Status.PAID]]


class Meanings:
    """Each line's `event`, `status` and `order_status`, from all the columns that bear on them."""

    def __init__(self, table: Table, columns: Columns, declared: Mapping[str, bool]) -> None:
        self._table, self._columns, self._declared = table, columns, declared
        self.words: list[Word] = []
        self.event = self._read("event", self._events)
        for role in columns.family("kind"):
            kind = self._read(role, partial(self._events, only_refunds=True))
            self.event = np.where(kind != Event.PURCHASE, kind, self.event)
        self.status = self._worst("status", "other_status", "cancelled", "returned")
        self.order_status = self._worst("order_status", "cancelled_at")

    def _worst(self, *kinds: str) -> Integers:
        worst: Integers = np.broadcast_to(np.int8(Status.NONE), self._columns.size)
        for role in (role for kind in kinds for role in self._columns.family(kind)):
            status = self._read(role, partial(self._statuses, role=role))
            if "status" in role:
                status = _for_whole_orders(status, self._columns.numbers("order"))
            if not role.startswith(("status", "order_status")):  # such a column can only undo a sale
                status = np.where(_SEVERITY[status] > _SEVERITY[Status.PAID], status, np.int8(Status.NONE))
            worst = np.where(_SEVERITY[status] > _SEVERITY[worst], status, worst)
        return worst

    def _read(self, role: str, meanings: Callable[[Sequence[str]], list[Status] | list[Event]]) -> Integers:
        cells, counts = self._columns.counts(role)
        # A column such as 'Cancelled at' has thousands of dates, and one can speak for them all.
        texts, index = distinct(["2020-01-01" if _RECENT_DATE.match(cell) else cell for cell in cells])
        found, rows = meanings(texts), np.bincount(index, counts).astype(int).tolist()
        names = (_NAMES.get(name, name) for name in (meaning.name.lower() for meaning in found))
        said = (word for word in zip(texts, rows, names, strict=True) if not is_blank(word[0]))
        self.words += count_words(self._table.columns.get(role, role), said)
        return self._columns.spread(role, np.array(found, np.int8)[index])

    def _events(self, texts: Sequence[str], only_refunds: bool = False) -> list[Event]:
        def meaning(text: str) -> Event:
            if (is_sale := self._declared.get(words_of(text))) is not None:
                return Event.PURCHASE if is_sale else Event.OTHER
            kind = words.event(text)
            if only_refunds and kind != Event.REFUND:
                return Event.PURCHASE
            # Google Analytics fixes the names of a purchase and a refund, and lets a site invent any other.
            return Event.OTHER if kind == Event.UNKNOWN and self._table.source is GOOGLE_ANALYTICS else kind

        return [*map(meaning, texts)]

    def _statuses(self, texts: Sequence[str], role: str) -> list[Status]:
        column, spelt = self._table.columns.get(role, role), [*map(words_of, texts)]

        def meaning(text: str, word: str) -> Status:
            if (is_sale := self._declared.get(word)) is not None and "status" in role:
                return Status.PAID if is_sale else Status.SKIPPED
            found = words.status(text, column)
            if self._table.source is PRESTASHOP and column == "current_state":
                found = words.PRESTASHOP_STATES.get(word, found)
            if word == "closed" and found == Status.PAID:
                # Magento closes an order when it refunds it. Elsewhere a closed order is a completed one.
                if self._table.source is MAGENTO or "increment_id" in self._table.header:
                    return Status.REFUNDED
                found = Status.UNKNOWN if "complete" in spelt else found
            if found == Status.UNKNOWN and is_sale is not None:
                return Status.PAID if is_sale else Status.SKIPPED
            return Status.PAID if found == Status.UNKNOWN and role.startswith("other") else found

        return [*map(meaning, texts, spelt, strict=True)]


def _for_whole_orders(status: Integers, order: Integers) -> Integers:
    """A status that stands on every order's first line, and on no other, is that of all its lines."""
    if status.any() and np.array_equal(opens := (np.diff(order, prepend=0) != 0) | (order == 0), status > 0):
        status = status[opens][np.cumsum(opens) - 1]
    return status
