"""Hides the test purchases. Every model and every upload is built from `Split.visible` alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import NO_TIME, Flags, Integers
from shared.errors import InputError
from shared.recipe.holdout import hide_one
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.orders.history import Orders, Referrals


@dataclass(frozen=True)
class Questions:
    """Each asks a model where it ranks one customer's hidden purchase."""

    customers: Integers
    items: Integers
    owned: csr_array
    """A row for each question: the customer's other purchases, which are never ranked."""

    def __len__(self) -> int:
        return len(self.customers)

    def __getitem__(self, which: slice | Flags) -> "Questions":
        return Questions(self.customers[which], self.items[which], self.owned[which])

    def renumbered(self, kept: Flags) -> "Questions":
        """In a catalog of only the `kept` items. A hidden item that is not among them becomes the first."""
        numbers = (np.cumsum(kept) - 1) * kept
        return Questions(self.customers, numbers[self.items], self.owned[:, kept])

    @property
    def history(self) -> Integers:
        """How many other purchases each customer has; none for a cold one."""
        return np.asarray(np.diff(self.owned.indptr))


@dataclass(frozen=True)
class Split:
    visible: Orders
    questions: Questions


def split(orders: Orders, options: EvaluationOptions) -> Split:
    """Hide one purchase of each test customer, and the only purchase of each cold one.

    Cold customers are at most a quarter as many as the test may have, and at most half of those with one
    purchase, so that the models still learn what first-time buyers choose.
    """
    purchases, latest = orders.purchases, options.hold_out == Hide.LATEST
    times = orders.first_times if latest else None
    hidden = ~hide_one(purchases, most=options.test_customers, seed=options.seed, times=times).kept
    if latest:
        hidden &= orders.first_times != NO_TIME
    if not hidden.any():
        needed = "two different items" + (" and an order time" if latest else "")
        raise InputError(f"No customer has {needed}, so nothing can be tested. Give more order history.")

    counts = np.diff(purchases.indptr)
    singles = np.random.default_rng(options.seed).permutation(np.flatnonzero(counts == 1))
    hidden[purchases.indptr[singles[: min(len(singles) // 2, options.test_customers // 4)]]] = True

    visible = keeping(orders, ~hidden)
    customers = np.repeat(np.arange(len(counts)), counts)[hidden]
    return Split(visible, Questions(customers, purchases.indices[hidden], visible.purchases[customers]))


def keeping(orders: Orders, kept: Flags) -> Orders:
    """`orders` with only the purchases in `kept`, and no trace of the others' times or referrals."""
    purchases = orders.purchases
    starts = np.concatenate([[0], np.cumsum(kept)])[purchases.indptr].astype(np.int32)
    return replace(
        orders,
        purchases=csr_array((purchases.data[kept], purchases.indices[kept], starts), shape=purchases.shape),
        first_times=orders.first_times[kept],
        last_times=orders.last_times[kept],
        referrals=Referrals(np.array([], np.str_), csr_array((0, purchases.shape[1]), dtype=np.float32)),
    )


def stocking(orders: Orders, stocked: Flags) -> Orders:
    """`orders` as if the store had only ever sold the items in `stocked`."""
    fewer, catalog = keeping(orders, stocked[orders.purchases.indices]), orders.catalog
    columns: dict[str, Any] = {
        name: column[stocked] for name, column in vars(catalog).items() if isinstance(column, np.ndarray)
    }
    return replace(
        fewer,
        item_ids=orders.item_ids[stocked],
        purchases=fewer.purchases[:, stocked],
        catalog=replace(catalog, **columns),
        referrals=replace(fewer.referrals, counts=fewer.referrals.counts[:, stocked]),
    )


def sold_only(orders: Orders) -> tuple[Orders, Flags]:
    """`orders` without its unsold items, and which are left. An empty column would betray a hidden sale."""
    sold = buyers(orders.purchases) > 0
    return stocking(orders, sold), sold


def buyers(purchases: csr_array) -> Integers:
    """How many customers bought each item."""
    return np.bincount(purchases.indices, minlength=purchases.shape[1])
