"""Which order lines are purchases, judged over all of a store's exports at once."""

from dataclasses import replace

import numpy as np

from shared.arrays import NO_TIME, Flags, Floats, Integers
from store_agent.orders.cells import Skip, Status
from store_agent.orders.groups import filled, group, highest, winners
from store_agent.orders.lines import Lines

_VOID = {
    Status.CANCELLED: Skip.CANCELLED,
    Status.REFUNDED: Skip.REFUNDED,
    Status.RETURNED: Skip.RETURNED,
    Status.FAILED: Skip.NOT_PAID,
}
_ORDER_CELLS = ("customer", "other_customer", "order_status", "updated", "referrer", "campaign")
_NEGLIGIBLE = 1e-9


def fill_orders(lines: Lines) -> Lines:
    """Give each line the cells that an export writes on an order's first line only."""
    if not lines.order.any():
        return lines
    orders = group(_or_alone(lines.order), group(lines.copy))
    time = np.where(lines.time == NO_TIME, highest(orders, lines.time)[orders], lines.time)
    return replace(lines, time=time, **{name: filled(orders, getattr(lines, name)) for name in _ORDER_CELLS})


def judge(lines: Lines, customer: Integers, item: Integers, faults: dict[Skip, Flags]) -> Integers:
    """For each line a `Skip`, or 0 for a purchase. `faults` are those that its IDs have."""
    verdict = np.zeros(len(item), np.int8)

    def rule(reason: Skip, applies: Flags) -> None:
        verdict[applies & (verdict == 0)] = reason

    quantity = lines.quantity - lines.taken_off
    is_return = lines.quantity < 0
    own = {
        Skip.OTHER_EVENT: lines.is_other_event,
        Skip.PART: lines.is_part,
        Skip.BAD_QUANTITY: np.isnan(quantity),
    }
    for reason, applies in sorted((faults | own).items()):
        rule(reason, applies)

    statuses = [lines.order_status, lines.status]
    repeated = np.zeros(len(item), bool)
    overlapping = len(item) and lines.copy.min() < lines.copy.max()
    if overlapping or (lines.order.any() and any(status.any() for status in statuses)):
        # Two shops may use the same order numbers, so an order is known by its customer too.
        moment = np.where(lines.time == NO_TIME, 0, lines.time)
        orders = group(_or_alone(np.where(lines.order != 0, lines.order, moment * overlapping)), customer)
        numbered = np.where(lines.order != 0, orders, orders.max() + 1 + group(orders, item))
        units = group(orders, item * 4 + is_return * 2 + (verdict != 0))
        statuses = [_latest(numbered, lines.updated, statuses[0]), _latest(units, lines.updated, statuses[1])]
        if overlapping:
            # Refunds only grow, so of two copies the one with less left is the later.
            least = -np.nan_to_num(quantity * 1000).clip(0, 2**62).astype(np.int64)
            repeated = lines.copy != lines.copy[winners(units, lines.updated, least)][units]

    # A return that is marked as refunded must still be taken off its purchase.
    undone = np.zeros(len(item), bool)
    for status in filter(np.any, statuses):
        undone |= (status == Status.CANCELLED) | (status == Status.FAILED)
        for void, reason in _VOID.items():
            rule(reason, (status == void) & (~is_return | undone))
    rule(Skip.REFUNDED, (lines.taken_off > 0) & (quantity < _NEGLIGIBLE) & ~is_return)
    rule(Skip.REPEATED, repeated)
    if is_return.any():
        rule(Skip.RETURNED, _returned(customer, item, np.where(verdict == 0, quantity, 0)))
    rule(Skip.RETURN, is_return)
    rule(Skip.NO_QUANTITY, quantity == 0)
    return verdict


def _or_alone(keys: Integers) -> Integers:
    """A line without a key is a group by itself."""
    return np.where(keys != 0, keys, NO_TIME + 1 + np.arange(len(keys)))


def _latest(groups: Integers, updated: Integers, status: Integers) -> Integers:
    """By the time of the last change where exports give it, and otherwise by how far the order has come."""
    return status[winners(groups, updated * (status > 0), status)][groups] if status.any() else status


def _returned(customer: Integers, item: Integers, quantity: Floats) -> Flags:
    """The purchases of an item of which the customer sent back as many as they bought."""
    pairs = group(customer.astype(np.int64) * (int(item.max()) + 1) + item)
    return (quantity > 0) & (np.bincount(pairs, quantity)[pairs] < _NEGLIGIBLE)
