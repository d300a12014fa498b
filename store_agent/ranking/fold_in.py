"""Fold-in: a row for a list of items, without training.

Factors come from several engines and are rescaled afterwards, so no solver's own update applies.
The map is instead learnt from the model's customers, by ridge regression of their rows on

    x = s / |s|,   s = sum of weight_j * (q_j @ metric) over their items j.

`spread` is a square root of the covariance of customer rows. It measures an item by how its score
varies between customers, so bias columns and the choice of basis drop out. `metric` is `spread`
followed by a whitening over items, as in the inverse Gram matrix of a least-squares step.
"""

import math
from dataclasses import dataclass

import numpy as np

from shared.arrays import Factors, Floats, Integers
from shared.linalg import unit
from store_agent.model.contents import Model

SAMPLE = 5000
RIDGE = 0.05
WHITENING_FLOOR = 0.01
"""Of the mean variance: directions that hardly vary are not blown up."""
PRIOR_ORDERS = 25
"""A crowd with this many orders is trusted half."""
CROWD_GAIN = 1.5
"""Undoes some of the shrinking that the regression does to rows of one item."""


@dataclass(frozen=True)
class Folding:
    """The learnt map from items to a customer's row. The module's formula names its matrices."""

    item_factors: Factors
    metric: Floats
    slope: Floats
    origin: Floats
    """The row of an empty list."""
    average: Floats
    """The mean row of a buyer."""
    usual: Floats
    """The mean x of a single purchase."""

    def row(self, items: Integers) -> Floats:
        """The row of someone who bought these items."""
        return self.origin + self.taste(items)

    def taste(self, items: Integers, weights: Floats | None = None) -> Floats:
        """What the items add to `origin`."""
        rows = self.item_factors[items]
        return unit((rows.sum(axis=0) if weights is None else weights @ rows) @ self.metric) @ self.slope

    def crowd(self, items: Integers, orders: Floats) -> Floats:
        """The expected row of one of the many people who placed these orders.

        Their items are no one person's basket: the row leaves the average only as far as they differ
        from the store's usual orders.
        """
        excess: Floats = _total(self.item_factors, self.metric, items, orders) - orders.sum() * self.usual
        return self.average + CROWD_GAIN * excess @ self.slope / (float(orders.sum()) + PRIOR_ORDERS)

    def parts(self, items: Integers) -> Floats:
        """One row for each item; they add up to `taste(items)`."""
        measured = self.item_factors[items] @ self.metric
        return measured @ self.slope / (float(np.linalg.norm(measured.sum(axis=0))) or 1)


def learn_spread(model: Model) -> Floats:
    """The module's `spread`, from an even sample of the customers who have a purchase."""
    rows = model.customer_factors[_sample(model)].astype(np.float64)
    if not len(rows):
        return np.eye(rows.shape[1])
    rows -= rows.mean(axis=0)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    return np.asarray(axes * np.sqrt(np.maximum(variances, 0)))


def learn_folding(model: Model) -> Folding:
    """Fit the map on the same sample."""
    item_factors, sample, spread = model.item_factors, _sample(model), learn_spread(model)
    width = len(spread)
    if not len(sample):
        zero = np.zeros(width)
        return Folding(item_factors, spread, spread, zero, zero, zero)
    rows = model.customer_factors[sample].astype(np.float64)
    average = rows.mean(axis=0)
    parts = (item_factors[part].astype(np.float64) for part in _parts(len(item_factors)))
    variances, axes = np.linalg.eigh(spread.T @ sum(part.T @ part for part in parts) @ spread)
    metric = spread @ axes / np.sqrt(np.abs(variances) + (WHITENING_FLOOR * np.abs(variances).mean() or 1))
    baskets = [model.purchases_of(buyer) for buyer in sample.tolist()]
    inputs = unit(np.array([item_factors.take(basket, axis=0).sum(axis=0) for basket in baskets]) @ metric)
    centred = inputs - inputs.mean(axis=0)
    slope = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(width), centred.T @ (rows - average))
    items, orders = np.unique(np.concatenate(baskets), return_counts=True)
    usual = _total(item_factors, metric, items, orders.astype(np.float64)) / orders.sum()
    return Folding(item_factors, metric, slope, average - inputs.mean(axis=0) @ slope, average, usual)


def _sample(model: Model) -> Integers:
    buyers = np.flatnonzero(np.diff(model.purchase_starts))
    return buyers[:: math.ceil(len(buyers) / SAMPLE) or 1]


def _total(item_factors: Factors, metric: Floats, items: Integers, orders: Floats) -> Floats:
    """The sum of x over single purchases."""
    sums = (orders[part] @ unit(item_factors[items[part]] @ metric) for part in _parts(len(items)))
    return sum(sums, np.zeros(len(metric)))


def _parts(length: int) -> list[slice]:
    """Small enough for their float64 copies to stay in the processor's cache."""
    return [slice(start, start + 1024) for start in range(0, length, 1024)]
