"""The lines of all of a store's exports, each with its customer and SKU, and the way back to its file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shared import identity
from shared.arrays import NO_TIME, Flags, Integers
from shared.tables.table import Table
from shared.tables.tally import Tally
from store_agent.orders.groups import filled, group, highest, or_alone
from store_agent.orders.lines.read import Lines, Words
from store_agent.orders.lines.skips import CODES
from store_agent.orders.lines.vocabulary import Names
from store_agent.orders.lines.words import Event
from store_agent.orders.names import item_name

_ORDER_CELLS = ("customer", "other_customer", "order_status", "updated", "referrer", "campaign")


class Ledger:
    """The lines of all files as one table, with normalised customers and SKUs."""

    def __init__(self, files: Sequence[tuple[Table, Lines]], words: Words, phone_region: str | None) -> None:
        self.tables = [table for table, _ in files]
        self._ends = np.cumsum([len(lines.record) for _, lines in files])
        self.keys = keys = Names(words.customers, lambda raw: identity.normalize(raw, phone_region))
        self.skus = skus = Names(words.items, item_name)
        self.referrals = words.referrals.texts

        lines = Lines.joined([lines for _, lines in files])
        lines = replace(
            lines, customer=keys.named(lines.customer), other_customer=keys.named(lines.other_customer)
        )
        self.lines = lines = _fill_orders(lines)
        self.spelt = np.where(lines.customer > 0, lines.customer, lines.other_customer)
        """Each line's customer, in `keys.spellings`."""
        self.customer = keys.of(self.spelt, self._place)
        """Each line's customer, in `keys.texts`."""
        self.sku = skus.of(np.where(skus.named(lines.item) > 0, lines.item, lines.title), self._place)

    def tally(self, skips: Integers) -> Tally:
        """Count the lines of each file by the reason for which they were skipped."""
        tally = Tally()
        for table, records, part in self._by_file(skips):
            counts = np.bincount(part, minlength=len(CODES) + 1).tolist()
            codes = {reason.value: code for reason, code in CODES.items() if counts[code]}
            first = {reason: int(records[part == code].min()) for reason, code in codes.items()}
            tally.add(table, used=counts[0], skipped={r: counts[c] for r, c in codes.items()}, first=first)
        return tally

    def _place(self, lines: Flags) -> str:
        table, records, part = next(file for file in self._by_file(lines) if file[2].any())
        return table.places([int(records[part].min())], len(records))[0]

    def _by_file(self, values: Any) -> Iterator[tuple[Table, Integers, Any]]:
        records, parts = (np.split(array, self._ends[:-1]) for array in (self.lines.record, values))
        return zip(self.tables, records, parts, strict=True)


def _fill_orders(lines: Lines) -> Lines:
    """Give each line the cells that an export writes on an order's first line only."""
    if not lines.order.any():
        return lines
    orders = group(or_alone(lines.order), lines.copy)
    time = np.where(lines.time == NO_TIME, highest(orders, lines.time)[orders], lines.time)
    if (time != highest(orders, time)[orders]).any():  # a till may use a receipt's number again
        orders = group(time, orders)
    cells: dict[str, Any] = {name: filled(orders, getattr(lines, name)) for name in _ORDER_CELLS}
    if (refund := lines.event == Event.REFUND).any():  # a shop's server sends these, often without the user
        buyers = filled(group(or_alone(lines.order)), cells["customer"])
        cells["customer"] = np.where(refund, buyers, cells["customer"])
    return replace(lines, time=time, **cells)
