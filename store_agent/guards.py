"""Checks that keep a model from going live if it was made from a broken export."""

from dataclasses import dataclass

import numpy as np

from shared.arrays import NO_TIME, Flags, Integers
from shared.conditions import DAY
from shared.errors import InputError
from shared.utc import format_utc
from store_agent.model.contents import Model
from store_agent.orders.history import Orders

RECENT_DAYS = 30
"""Sales are recent if they lie within this many days of the newest."""


@dataclass(frozen=True)
class Extent:
    """How much a model holds, or will hold."""

    customers: int
    purchases: int
    available_items: int
    newest_order: int
    unlisted_share: float
    """The share of recent sales whose items are missing from the catalog, or 0 without a catalog."""

    @classmethod
    def of_orders(cls, orders: Orders) -> Extent:
        """Measure the model that `orders` would give, before the work of training it."""
        return cls(
            len(orders.customer_ids),
            orders.purchases.nnz,
            int(orders.catalog.available.sum()),
            int(orders.last_times.max(initial=NO_TIME)),
            _unlisted_share(orders.catalog.listed, orders.lines.item, orders.lines.time),
        )

    @classmethod
    def of_model(cls, model: Model) -> Extent:
        """Measure a finished model."""
        return cls(
            len(model.customer_ids),
            len(model.purchase_items),
            int(model.item_available.sum()),
            int(model.purchase_times.max(initial=NO_TIME)),
            _unlisted_share(model.item_listed, model.line_items, model.line_times),
        )


def check_extent(new: Extent, live: Extent | None, *, new_catalog: bool) -> None:
    """Raise InputError if `new` has lost too much, by itself or against the `live` model."""
    orders, catalog = "Give the whole order history", "Check the catalog's export"
    if not new.available_items:
        raise _refusal("No item is available, so every list would be empty", catalog)
    if new_catalog and new.unlisted_share > 1 / 2:
        raise _refusal(f"The catalog lacks the items of {new.unlisted_share:.0%} of recent sales", catalog)
    if live is None:
        return
    for what, now, before, advice in (
        ("customers", new.customers, live.customers, orders),
        ("purchases", new.purchases, live.purchases, orders),
        ("available items", new.available_items, live.available_items, catalog),
    ):
        if now < before / 2:
            raise _refusal(f"There are {now:,} {what}, under half of the live model's {before:,}", advice)
    if new.newest_order < live.newest_order:
        newest = "has no time" if new.newest_order == NO_TIME else f"is of {format_utc(new.newest_order)}"
        raise _refusal(
            f"The newest order {newest}, and the live model has one of {format_utc(live.newest_order)}",
            "Give an export that is up to date",
        )


def _refusal(cause: str, advice: str) -> InputError:
    return InputError(f"{cause}. {advice}, or add --allow-shrink.")


def _unlisted_share(listed: Flags, items: Integers, times: Integers) -> float:
    if not listed.any() or not len(items):
        return 0.0
    recent = times >= max(int(times.max()) - RECENT_DAYS * DAY, NO_TIME)
    return float(np.mean(~listed[items[recent]]))
