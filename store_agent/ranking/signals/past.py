"""The purchases before some time, in the forms that every signal starts from."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Flags, Floats, Integers
from store_agent.model import ragged
from store_agent.model.contents import History, Model
from store_agent.orders.groups import in_order
from store_agent.ranking.signals.trends import read_clock

MAX_AGE = 1000.0
"""In periods. A line without a time is this old."""


class Past:
    """A model's lines before `cut`, or all of them. A *purchase* is a pair of a customer and an item.

    Ages are in the periods of `clock`. Arrays about purchases follow `starts`, as in the model.
    """

    def __init__(self, model: Model, cut: int | None = None) -> None:
        lines = model.history
        self.lines = lines = (
            lines if cut is None else History(*(column[lines.time < cut] for column in lines))
        )
        self.shape = customers, items = len(model.customer_ids), len(model.item_ids)
        self.clock = read_clock(lines.time)
        self.line_ages = self.clock.ages(lines.time).clip(max=MAX_AGE).astype(np.float32)

        # Guests come last, and each customer's lines are in order of time.
        self.known = slice(np.count_nonzero(lines.customer >= 0))
        keys, by_purchase = in_order(
            lines.customer[self.known].astype(np.int64) * items + lines.item[self.known]
        )
        begins = np.diff(keys, prepend=-1) != 0
        bounds = np.append(np.flatnonzero(begins), len(keys))
        self.first_lines, self.last_lines = by_purchase[bounds[:-1]], by_purchase[bounds[1:] - 1]
        self.line_purchases = np.empty(len(keys), np.int64)
        self.line_purchases[by_purchase] = np.cumsum(begins) - 1
        self.customers, self.items = lines.customer[self.first_lines], lines.item[self.first_lines]
        self.counts = np.diff(bounds).astype(np.float32)
        self.first_ages, self.last_ages = self.line_ages[self.first_lines], self.line_ages[self.last_lines]
        self.sizes, self.buyers = (
            np.bincount(self.customers, minlength=customers),
            np.bincount(self.items, minlength=items),
        )
        self.starts = ragged.starts_of(self.sizes)
        self.liked: Flags = np.ones(len(self.items), bool)
        if model.disliked.any():
            self.liked = ~model.disliked[
                ragged.locate(model.purchase_starts, model.purchase_items, self.customers, self.items)
            ]

    @cached_property
    def sold(self) -> Flags:
        """Which items anyone has bought."""
        return np.bincount(self.lines.item, minlength=self.shape[1]) > 0

    @cached_property
    def first_sales(self) -> Floats:
        """The age of each item's first sale, or 0."""
        ages = np.zeros(self.shape[1], np.float32)
        np.maximum.at(ages, self.lines.item, self.line_ages)
        return ages

    @cached_property
    def line_starts(self) -> Integers:
        """Where each customer's lines start."""
        return ragged.starts_of(np.bincount(self.lines.customer[self.known], minlength=self.shape[0]))

    @cached_property
    def absences(self) -> Floats:
        """The age of each customer's latest line."""
        return np.where(self.sizes > 0, self.line_ages[self.line_starts[1:] - 1], MAX_AGE)

    @cached_property
    def orders_since(self) -> Factors:
        """For each line of a customer, how many later orders they have placed."""
        numbers = np.cumsum(np.diff(self.lines.order[self.known], prepend=-1) != 0)
        latest = self.line_starts[1:][self.lines.customer[self.known]] - 1
        return np.asarray(numbers[latest] - numbers, np.float32)

    def per_item(self, line_values: Floats | Flags) -> Floats:
        """The sum over each item's lines."""
        return np.asarray(np.bincount(self.lines.item, line_values, self.shape[1]), float)

    def per_purchase(self, line_values: Floats | Flags) -> Floats:
        """The sum over each purchase's lines. `line_values` need not cover the guests'."""
        return np.asarray(np.bincount(self.line_purchases, line_values[self.known], len(self.items)), float)

    def per_customer(self, values: Floats | Flags) -> Floats:
        """The sum over each customer's purchases."""
        return np.asarray(np.bincount(self.customers, values, self.shape[0]), float)

    def matrix(self, values: Floats | Flags) -> csr_array:
        """Customers by items, with one value for each purchase."""
        return csr_array((values.astype(np.float32), self.items, self.starts.astype(np.int32)), self.shape)


def faded(ages: Floats, half_life: float) -> Floats:
    """What remains of a weight of 1 at each age."""
    return np.asarray(np.exp2(-np.minimum(ages / half_life, 100)))
