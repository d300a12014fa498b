"""Hides the test purchases. Every model and every upload is built from `Split.visible` alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import NO_TIME, Flags, Integers
from shared.errors import InputError
from shared.recipe.holdout import hide_one
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.model import ragged
from store_agent.orders.history import Orders, Purchases

VISIBLE_SHARE = 0.9
"""Of the order lines, when they are cut by date."""


@dataclass(frozen=True)
class Questions:
    """Each asks a model for one customer's list, and where it ranks one of their hidden purchases."""

    customers: Integers
    items: Integers
    owned: csr_array
    """A row for each question: the items that are never ranked, since the customer has them."""

    def __len__(self) -> int:
        return len(self.customers)

    def __getitem__(self, which: slice | Flags) -> Questions:
        return Questions(self.customers[which], self.items[which], self.owned[which])

    def renumbered(self, kept: Flags) -> Questions:
        """In a catalog of only the `kept` items. A hidden item that is not among them becomes the first."""
        numbers = (np.cumsum(kept) - 1) * kept
        return Questions(self.customers, numbers[self.items], self.owned[:, kept])

    @property
    def history(self) -> Integers:
        """How many other purchases each customer has; none for a cold one."""
        return np.asarray(np.diff(self.owned.indptr))


@dataclass(frozen=True)
class Split:
    """What the models may see, and what they are tested on."""

    visible: Orders
    questions: Questions
    hidden: csr_array
    """A row for each question: all of the customer's hidden purchases."""
    cut: int | None = None
    """The time from which every order is hidden, if they were cut by date."""
    repeats: bool = False
    """Whether items that the customer has bought before are hidden and listed too."""

    def __getitem__(self, which: Flags) -> Split:
        return replace(self, questions=self.questions[which], hidden=self.hidden[which])


def split(orders: Orders, options: EvaluationOptions) -> Split:
    """Unless `options` say which, cut by date if that leaves someone to test, or else at random."""
    if options.hold_out != Hide.RANDOM and (dated := split_by_date(orders, options)):
        return dated
    if options.hold_out == Hide.LATEST:
        raise InputError(
            "No earlier customer bought a new item in the latest tenth of the orders, so nothing can be "
            "tested by date. Give more orders with an order time, or use --hold-out random."
        )
    return _split_at_random(select(orders, items=orders.sold), options)


def split_by_date(orders: Orders, options: EvaluationOptions, *, repeats: bool = False) -> Split | None:
    """Hide the latest tenth of the order lines, and test the earlier customers who ordered in it.

    Who first ordered later is left out altogether. It is None if nobody can be tested.
    """
    times = orders.lines.time[orders.lines.time != NO_TIME]
    if len(times) <= len(orders.lines) / 2:
        return None
    cut = int(times[int(len(times) * VISIBLE_SHARE)])
    earlier = np.diff(orders.keeping(orders.lines.time < cut).purchases.indptr) > 0
    orders = select(orders, customers=earlier, items=orders.sold)
    visible, later = orders.keeping(orders.lines.time < cut), orders.keeping(orders.lines.time >= cut)
    owned = csr_array(visible.purchases.shape, dtype=np.float32) if repeats else visible.purchases
    hidden = (later.purchases > owned).astype(np.float32)
    if not hidden.nnz:
        return None
    drawn = hide_one(hidden, most=options.test_customers, seed=options.seed, least=1)
    questions = Questions(drawn.customers, drawn.items, owned[drawn.customers])
    return Split(visible, questions, hidden[drawn.customers], cut, repeats)


def _split_at_random(orders: Orders, options: EvaluationOptions) -> Split:
    """The paper's test: hide one purchase of each test customer, and the only purchase of each cold one.

    Cold customers are at most a quarter as many as the test may have, and at most half of those with one
    purchase, so that the models still learn what first-time buyers choose.
    """
    purchases = orders.purchases
    kept = hide_one(purchases, most=options.test_customers, seed=options.seed).kept
    if kept.all():
        raise InputError("No customer has two different items, so nothing can be tested. Give more orders.")
    singles = np.random.default_rng(options.seed).permutation(np.flatnonzero(np.diff(purchases.indptr) == 1))
    kept[purchases.indptr[singles[: min(len(singles) // 2, options.test_customers // 4)]]] = False

    visible, customers = keeping_pairs(orders, kept), ragged.rows_of(purchases.indptr)[~kept]
    questions = Questions(customers, purchases.indices[~kept], visible.purchases[customers])
    return Split(visible, questions, (purchases - visible.purchases)[customers])


def keeping_pairs(orders: Orders, kept: Flags) -> Orders:
    """`orders` with only the `kept` cells of its matrix of purchases. Guests' lines stay."""
    lines, purchases = orders.lines, orders.purchases
    cells = ragged.locate(purchases.indptr, purchases.indices, lines.customer, lines.item)
    return orders.keeping(kept[cells] | (lines.customer < 0))


def select(orders: Orders, *, customers: Flags | None = None, items: Flags) -> Orders:
    """`orders` as if the store had only these customers and items, all in stock, and knew no referrers."""
    customers = np.ones(len(orders.customer_ids), bool) if customers is None else customers
    # The last place is for guests, who are numbered -1.
    rows, has_row = np.append(np.cumsum(customers) - 1, -1), np.append(customers, True)
    old = orders.lines[has_row[orders.lines.customer] & items[orders.lines.item]]
    lines = Purchases.of(
        rows[old.customer],
        (np.cumsum(items) - 1)[old.item],
        old.time,
        order=old.order,
        quantity=old.quantity,
        amount=old.amount,
        rating=old.rating,
    )
    catalog = replace(orders.catalog[items], available=items[items])
    keys = orders.customer_keys[customers]
    fewer = Orders.of(orders.customer_ids[customers], orders.item_ids[items], lines, catalog, keys)
    return replace(fewer, phone_region=orders.phone_region)


def sold_only(orders: Orders) -> tuple[Orders, Flags]:
    """`orders` without its unsold items, and which are left. An empty column would betray a hidden sale."""
    return select(orders, items=orders.sold), orders.sold


def buyers(purchases: csr_array) -> Integers:
    """How many customers bought each item."""
    return np.bincount(purchases.indices, minlength=purchases.shape[1])
