"""Fold-in: a row for a list of items, without training.

Factors come from several engines and are rescaled afterwards, so no solver's own update applies.
The map is instead learnt from the model's customers, by ridge regression of their rows on

    x = s / |s|,   s = sum of weight_j * (q_j @ metric) over their items j.

`metric` is a square root of the covariance of customer rows. It measures an item by how its score
varies between customers, so bias columns and the choice of basis drop out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shared.arrays import Factors, Floats, Integers

SAMPLE = 5000
RIDGE = 0.05


@dataclass(frozen=True)
class Folding:
    item_factors: Factors
    metric: Floats
    slope: Floats
    origin: Floats
    """The row of an empty list."""

    def row(self, items: Integers, weights: Floats | None = None) -> Floats:
        return self.origin + self.taste(items, weights)

    def taste(self, items: Integers, weights: Floats | None = None) -> Floats:
        """What the items add to `origin`."""
        rows = self.item_factors[items]
        return unit((rows.sum(axis=0) if weights is None else weights @ rows) @ self.metric) @ self.slope

    def parts(self, items: Integers) -> Floats:
        """One row for each item; they add up to `taste(items)`."""
        measured = self.item_factors[items] @ self.metric
        return measured @ self.slope / (float(np.linalg.norm(measured.sum(axis=0))) or 1)


def learn_folding(
    customer_factors: Factors,
    item_factors: Factors,
    buyers: Integers,
    purchases_of: Callable[[int], Integers],
) -> Folding:
    """Fit the map on an even sample of `buyers`, the customers who have a purchase."""
    width = item_factors.shape[1]
    if not len(buyers):
        return Folding(item_factors, np.eye(width), np.eye(width), np.zeros(width))
    sample = buyers[:: -(-len(buyers) // SAMPLE)]
    rows = customer_factors[sample].astype(np.float64)
    spread = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(spread.T @ spread / len(sample))
    metric = axes * np.sqrt(np.maximum(variances, 0))
    sums = np.array([item_factors.take(purchases_of(buyer), axis=0).sum(axis=0) for buyer in sample.tolist()])
    inputs = unit(sums @ metric)
    centred = inputs - inputs.mean(axis=0)
    slope = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(width), centred.T @ spread)
    return Folding(item_factors, metric, slope, rows.mean(axis=0) - inputs.mean(axis=0) @ slope)


def unit(rows: Floats) -> Floats:
    """Each row at length 1. A row of zeros stays as it is."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return rows / np.where(lengths, lengths, 1)
