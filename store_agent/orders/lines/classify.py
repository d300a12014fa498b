"""Which order lines are purchases, judged over all of a store's exports at once."""

import numpy as np

from shared.arrays import NO_TIME, Flags, Floats, Integers, Texts
from store_agent.orders.catalog.products import Products
from store_agent.orders.groups import group, or_alone, winners
from store_agent.orders.lines.ledger import Ledger
from store_agent.orders.lines.money import NEARLY_ALL
from store_agent.orders.lines.skips import CODES, Erased, Skip, customer_fault
from store_agent.orders.lines.words import Event, Status
from store_agent.orders.names import MAX_ID
from store_agent.orders.values import is_charge

_VOID = {
    Status.CANCELLED: Skip.CANCELLED,
    Status.REFUNDED: Skip.REFUNDED,
    Status.FAILED: Skip.NOT_PAID,
    Status.RETURNED: Skip.RETURNED,
    Status.SKIPPED: Skip.SKIP_WORD,
    Status.UNKNOWN: Skip.UNKNOWN_WORD,
}
_NEGLIGIBLE = 1e-9


def classify(ledger: Ledger, products: Products, erased: Erased | None) -> tuple[Integers, Flags, Floats]:
    """For each line the code of its first `Skip`, or 0; whether a guest bought it; and the units kept.

    Units that came back on a line of their own are shared out among the customer's purchases of that SKU.
    """
    lines, skus = ledger.lines, ledger.skus
    skips = np.zeros(len(ledger.sku), np.int8)

    def skip(reason: Skip, applies: Flags) -> None:
        if applies.any():
            skips[applies & (skips == 0)] = CODES[reason]

    quantity = lines.quantity - lines.taken_off if lines.taken_off.any() else lines.quantity
    is_credit = (lines.amount < 0) & (lines.quantity > 0)
    is_return = (lines.quantity < 0) | is_credit
    unfit = _customer_faults(ledger, erased)
    skip(Skip.OTHER_EVENT, lines.event == Event.OTHER)
    skip(Skip.UNKNOWN_WORD, lines.event == Event.UNKNOWN)
    for reason in (Skip.ERASED, Skip.LONG_ID):
        skip(reason, (unfit == reason)[ledger.spelt])
    skip(Skip.PART, lines.is_part)
    skip(Skip.NO_ITEM, ledger.sku == 0)
    skip(Skip.LONG_ID, np.array([len(sku) > MAX_ID for sku in skus.texts])[ledger.sku])
    skip(Skip.BAD_QUANTITY, np.isnan(quantity))

    statuses, repeated = _latest(ledger, quantity, is_return, skips != 0)
    for status in filter(np.any, statuses):
        for void, reason in _VOID.items():
            # A return that is marked as refunded must still be taken off its purchase.
            stands = is_return & (void in (Status.REFUNDED, Status.RETURNED))
            skip(reason, (status == void) & ~stands)
    skip(Skip.REFUNDED, (lines.taken_off > 0) & (quantity < _NEGLIGIBLE) & ~is_return)
    skip(Skip.REPEATED, repeated)
    if is_return.any():
        pairs = group(ledger.customer, ledger.sku)
        if is_credit.any():
            quantity = np.where(
                is_credit, -_units_credited(pairs, quantity, lines.amount, skips == 0), quantity
            )
        kept = np.bincount(pairs, np.where(skips == 0, quantity, 0))
        skip(Skip.RETURNED, (quantity > 0) & (kept[pairs] < _NEGLIGIBLE))
        sold = np.bincount(pairs, np.where(skips == 0, quantity.clip(0), 0))
        quantity = quantity * np.divide(kept, sold, out=np.ones(len(sold)), where=sold > 0)[pairs]
    skip(Skip.RETURN, is_return)
    skip(Skip.NO_QUANTITY, quantity == 0)

    # Whatever the product export lists is merchandise.
    charges = np.array([*map(is_charge, skus.spellings)])[np.where(lines.title > 0, lines.title, lines.item)]
    charged, index = np.unique(ledger.sku[charges], return_inverse=True)
    unlisted = [products.product_of(skus.texts[sku]) not in products.ids for sku in charged.tolist()]
    charges[charges] = np.array(unlisted, bool)[index]
    skip(Skip.CHARGE, charges)

    is_guest = (unfit == Skip.NO_CUSTOMER)[ledger.spelt] & (lines.event != Event.OTHER)
    return np.where(is_guest, CODES[Skip.NO_CUSTOMER], skips), is_guest & (skips == 0), quantity


def _customer_faults(ledger: Ledger, erased: Erased | None) -> Texts:
    """For each spelling of a customer, the `Skip` that applies to it, or None."""
    spellings, keys = ledger.keys.spellings, ledger.keys.numbers
    faults = np.full(len(keys), None)
    is_long = np.fromiter(map(len, spellings), int, len(keys)) > MAX_ID
    for number in np.flatnonzero(is_long | (keys == 0) | (erased is not None)).tolist():
        faults[number] = customer_fault(spellings[number], ledger.keys.texts[keys[number]], erased)
    return faults


def _units_credited(pairs: Integers, quantity: Floats, amount: Floats, counted: Flags) -> Floats:
    """How many units a line with a negative amount pays back. A small credit is only a discount."""
    bought = counted & (quantity > 0) & (amount > 0)
    paid, units = (np.bincount(pairs, np.where(bought, column, 0))[pairs] for column in (amount, quantity))
    share = np.divide(-amount, NEARLY_ALL * paid, out=np.zeros(len(paid)), where=paid > 0)
    credited: Floats = np.floor(share * units)
    return credited


def _latest(
    ledger: Ledger, quantity: Floats, is_return: Flags, unusable: Flags
) -> tuple[list[Integers], Flags]:
    """Each line's latest order status and line status, and whether a later copy of it exists."""
    lines = ledger.lines
    statuses = [lines.order_status, lines.status]
    repeated = np.zeros(len(quantity), bool)
    overlapping = bool(lines.copy.any())
    if not overlapping and not (lines.order.any() and any(map(np.any, statuses))):
        return statuses, repeated

    # An order is known by its number or else its time, and by its customer: two shops may share numbers.
    numbered = lines.order != 0
    known_by = np.where(numbered | (lines.time == NO_TIME) | (not overlapping), lines.order, lines.time)
    orders = group(or_alone(known_by), ledger.customer)
    units = group(orders, ledger.sku, is_return, unusable)
    wholes = orders if numbered.all() else group(orders, np.where(numbered, 0, ledger.sku))
    for level, groups in enumerate((wholes, units)):
        if (status := statuses[level]).any():
            latest = winners(groups, _updated(lines.updated, groups, status > 0), status)
            statuses[level] = status[latest][groups]
    if overlapping:
        if numbered.any() and any("order" not in table.roles for table in ledger.tables):
            # One file has no order numbers, so only the time can show which of its lines another repeats.
            moments = or_alone(np.where(lines.time == NO_TIME, lines.order, lines.time))
            units = group(moments, ledger.customer, ledger.sku, is_return, unusable)
        # Refunds only grow, so of two copies the one with less left is the later.
        copies = group(units, lines.copy)
        left = np.bincount(copies, np.nan_to_num(quantity).clip(-1e9, 1e9))[copies]
        latest = winners(units, _updated(lines.updated, units), -np.rint(left * 1000).astype(np.int64))
        repeated = lines.copy != lines.copy[latest][units]
    return statuses, repeated


def _updated(updated: Integers, groups: Integers, among: Flags | bool = True) -> Integers:
    """When the lines `among` each group last changed. It settles nothing if one of them does not say."""
    if not updated.any():
        return updated
    silent = np.bincount(groups, among & (updated == 0)) > 0
    return np.where(among & ~silent[groups], updated, 0)
