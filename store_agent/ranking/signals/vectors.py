"""Small operations on vectors that both training and scoring need."""

from typing import cast

import numpy as np

from shared.arrays import Floats, Integers


def taste_lengths[Rows: Floats](sums: Rows) -> Rows:
    """For each column of a sum of items' tastes, the length of its half, or 1 if that half is zero."""
    halves = sums.reshape(*sums.shape[:-1], 2, sums.shape[-1] // 2)
    lengths = np.sqrt(np.vecdot(halves, halves))
    return cast(Rows, (lengths + (lengths == 0)).repeat(halves.shape[-1], -1))


def taste_of[Rows: Floats](sums: Rows) -> Rows:
    """The taste that a sum of items' tastes stands for. Each of its two halves has length 1."""
    return cast(Rows, sums / taste_lengths(sums))


def traits(sizes: Floats | float, absences: Floats | float) -> Floats:
    """What sets the weights of item features for a customer: a constant, their activity and their presence.

    `sizes` are their numbers of items over the usual one, and `absences` the periods since their last.
    """
    return np.stack(
        [np.ones_like(sizes), np.log(sizes) / 2, np.exp2(-2 * np.minimum(absences, 20)) - 0.5], -1
    )


def companions(items: Integers, orders: Integers, cart: Integers) -> tuple[Integers, Floats]:
    """From one customer's lines, the items that they ordered along with those of a cart.

    An item's score is log(1 + 5 s), for its share s of those orders. Orders count by how much of the
    cart they hold, and small ones more.
    """
    in_cart = np.isin(items, cart, kind="sort")
    if not in_cart.any():
        return items[:0], np.zeros(0)
    numbers = (np.diff(orders, prepend=orders[:1]) != 0).cumsum()
    weights = np.bincount(numbers, in_cart) ** 2 / np.sqrt(np.bincount(numbers))
    lines = np.flatnonzero(weights[numbers])
    along = np.unique(items[lines])
    places = along.searchsorted(items[lines])
    return along, np.log1p(5 * np.bincount(places, weights[numbers[lines]]) / (weights.sum() + 0.2))
