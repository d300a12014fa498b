"""What each line of a table cost, and how much of it was taken back."""

from functools import partial

import numpy as np

from shared.arrays import Floats, Integers
from shared.errors import InputError
from shared.tables.table import Table
from store_agent.orders import values
from store_agent.orders.lines.columns import Columns
from store_agent.orders.lines.words import Status, flag

NEARLY_ALL = 0.99
"""A refund of this share of a sum is a full one, whatever the rounding."""

_JUDGED_LINES = 50_000


def line_amounts(columns: Columns, item: Integers, quantity: Floats) -> Floats:
    """What each line cost, or NaN. It is negative where money went back."""
    amount: Floats = columns.together("amount", values.amounts)
    orders = _orders_if_totals(columns, amount) if "amount" in columns else None
    if orders is not None:
        amount = _shared_out(amount, orders)
    if "price" in columns:
        price = columns.together("price", values.amounts)
        priced = price if _are_line_totals(price, item, quantity) else price * np.abs(quantity)
        by_price = np.isnan(amount) if orders is None else ~np.isnan(priced)
        if "discount" in columns:
            discount = np.abs(columns.together("discount", values.amounts))
            is_reduced = (discount > 0) & (priced > 0)
            priced, by_price = (
                np.where(is_reduced, (priced - discount).clip(0), priced),
                by_price | is_reduced,
            )
        amount = np.where(by_price, np.where(amount < 0, -np.abs(priced), priced), amount)
    # A ledger may book every sale as a credit.
    return -amount if (amount < 0).sum() > max(len(amount) / 2, 2 * int((amount > 0).sum())) else amount


def taken_off(table: Table, columns: Columns, quantity: Floats, amount: Floats) -> Floats:
    """How many units of each line its own columns say were refunded or cancelled."""
    units: Floats = np.broadcast_to(0.0, columns.size)
    cancelled = units
    for role in columns.family("refunded"):
        column = np.abs(columns.together(role, partial(values.quantities, blank=0)))
        if flag(table.columns.get(role, role)) == Status.CANCELLED:
            cancelled = column
        else:  # a unit that was returned is usually refunded as well
            units = np.maximum(units, column)
    if columns.family("refunded"):
        return units + cancelled
    if "refunded_amount" not in columns:
        return units
    refund = np.abs(columns.together("refunded_amount", values.amounts))
    if (refund > 0).any() and np.isnan(amount).all():
        column = table.columns["refunded_amount"]
        raise InputError(
            f"Its column '{column}' holds refunds, but none says what was paid, so a full refund cannot be "
            "told from a partial one. Name what was paid with --amount-column, "
            f"or give --ignore-columns '{column}'."
        )
    if (orders := _orders_if_totals(columns, refund)) is not None:
        refund = _shared_out(refund, orders)
        amount = (np.bincount(orders, amount) / np.bincount(orders))[orders]
    return np.where((refund > 0) & (refund >= NEARLY_ALL * amount), quantity.clip(0), units)


def _are_line_totals(price: Floats, item: Integers, quantity: Floats) -> bool:
    """Whether an item's 'price' grows with the quantity, as it does in Amazon's reports and at some tills."""
    price, item, quantity = price[:_JUDGED_LINES], item[:_JUDGED_LINES], quantity[:_JUDGED_LINES]
    of_one, is_single = np.zeros(item.max(initial=0) + 1), (quantity == 1) & (item > 0)
    of_one[item[is_single]] = price[is_single]
    several = (quantity >= 2) & (of_one[item] > 0)
    grown = price[several] > of_one[item[several]] * np.sqrt(quantity[several])
    return bool(grown.sum() > len(grown) / 2)


def _orders_if_totals(columns: Columns, sums: Floats) -> Integers | None:
    """Number the orders, if the sums are their totals: later lines repeat the first one, or are empty."""
    order = columns.numbers("order")
    continues = (order[1:] == order[:-1]) & (order[1:] != 0)
    is_repeated = (sums[1:] == sums[:-1]) | np.isnan(sums[1:])
    return (
        np.cumsum(np.append(False, ~continues)) if continues.any() and is_repeated[continues].all() else None
    )


def _shared_out(totals: Floats, orders: Integers) -> Floats:
    firsts = totals[np.diff(orders, prepend=-1) > 0]
    return (firsts / np.bincount(orders))[orders]
