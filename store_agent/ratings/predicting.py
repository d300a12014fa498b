"""Predicts ratings from what `fit_ratings` learnt, and from the customer's ratings of similar items."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from shared.arrays import Floats, Integers
from shared.errors import InputError, StateError
from store_agent.model import ragged
from store_agent.model.contents import Model

SHRINKAGE = 5.0
"""The summed similarity at which neighbours move a prediction by half of their mean error."""
MAX_NEIGHBOURS = 1000
"""So many of a customer's latest ratings are compared with an item."""


@dataclass
class Rating:
    """A predicted rating, on the store's own scale."""

    item: str
    rating: float


@dataclass
class Ratings:
    """A rating for each item, in the order given."""

    ratings: list[Rating]


class RatingModel:
    """A model's arrays for ratings, checked."""

    def __init__(self, model: Model) -> None:
        if "rating_scale" not in model.extras:
            raise InputError("This model holds no ratings. Train it with --rating-column.")
        self.model, extras = model, model.extras
        try:
            self.mean, self.spread, self.lowest, self.highest = extras["rating_scale"].tolist()
            # The last row of each is for an unknown ID, which is numbered -1.
            self.customers, self.items, self.traits = (
                np.pad(extras[name], ((0, 1), (0, 0)))
                for name in ("customer_rating_rows", "item_rating_rows", "item_rating_traits")
            )
            customer, item = extras["rating_newcomers"]
            self.customers += customer
            self.items += item
        except KeyError, TypeError, ValueError:
            raise StateError("The model's ratings are damaged. Restore it, or train again.") from None

    def predict(self, customer: int, items: Integers) -> Floats:
        """f(u, i) + sum of s(i, j) (r(u, j) - f(u, j)) / (SHRINKAGE + sum of s(i, j)).

        The sums run over the items j that u has rated. f is the prediction of the factors, and s is the
        squared cosine of two items' traits where it is positive.
        """
        row = self.spread * self.customers[customer]
        predicted = self.mean + self.items[items] @ row
        if customer >= 0:
            span = ragged.span(self.model.purchase_starts, customer)
            ratings = self.model.purchase_ratings[span]
            latest = np.argsort(self.model.purchase_times[span], kind="stable")
            latest = latest[np.isfinite(ratings[latest])][-MAX_NEIGHBOURS:]
            rated = self.model.purchase_items[span][latest]
            errors = ratings[latest] - self.mean - self.items[rated] @ row
            alike = np.maximum(self.traits[items] @ self.traits[rated].T, 0) ** 2
            predicted += alike @ errors / (SHRINKAGE + alike.sum(axis=1))
        return np.asarray(predicted.clip(self.lowest, self.highest))


def predict_ratings(model: Model, customers: Collection[str], items: Collection[str]) -> Floats:
    """The rating that each customer would give the item beside them, on the store's own scale.

    An unknown customer or item is taken for an average one.
    """
    if isinstance(customers, str) or isinstance(items, str) or len(customers) != len(items):
        raise InputError(
            "Give a list of customers and a list of items of the same length: one pair a rating."
        )
    ratings, pairs = model.derived(RatingModel), defaultdict(list)
    for pair, customer in enumerate(customers):
        pairs[customer].append(pair)
    rows = np.array([-1 if row is None else row for row in map(model.find_item, items)], np.int64)
    predicted = np.empty(len(rows))
    for customer, own in pairs.items():
        row = model.find_customer(customer)
        predicted[own] = ratings.predict(-1 if row is None else row, rows[own])
    return predicted


def rate_items(model: Model, customer: str | None, items: Sequence[str]) -> Ratings:
    """Predict the rating that a customer would give each item."""
    ratings = predict_ratings(model, [customer or ""] * len(items), items)
    return Ratings(list(map(Rating, items, ratings.round(3).tolist(), strict=True)))
