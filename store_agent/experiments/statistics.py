"""Compares arms that customers were put in at random. It assumes nothing about how spending is distributed.

Earlier orders predict much of a customer's outcome y, whichever arm they are in, so arms are compared on
what is left, e = y - prediction (Deng, Xu, Kohavi and Walker 2013). With A arms and N customers,

    mean(a) = (sum of all predictions + A * sum of e over arm a) / N
    var(mean(a) - mean(b)) = A^2 (sum of e^2 over arms a and b) / N^2

Dividing by an arm's expected size N / A, not by its count, credits an arm that brings more first orders.
Dividing a sum by the root of its own squares keeps one huge customer from looking like a sure difference.
"""

from itertools import combinations

import numpy as np

from shared.arrays import Floats, Integers

CONFIDENCE = 0.95
SIMULATIONS = 10_000


def predict(history: Floats, outcomes: Floats) -> Floats:
    """Each customer's outcomes by least squares on their history. A customer without any gets zero."""
    # Spending varies more the larger it is. Unweighted, a few large customers would decide the fit.
    sizes = (history / np.maximum(history.mean(axis=0), 1e-12)).mean(axis=1)
    weights = (1 + sizes[:, None]) ** -0.5
    return np.asarray(history @ np.linalg.lstsq(weights * history, weights * outcomes)[0])


def arm_means(arms: Integers, count: int, outcomes: Floats, predicted: Floats) -> tuple[Floats, Floats]:
    """What the mean outcomes would be if every customer were in one arm, and their variances.

    Both are arms by measures. `arms` are numbers below `count`.
    """
    members, residuals = np.eye(count)[arms].T * count / len(arms), outcomes - predicted
    return predicted.mean(axis=0) + members @ residuals, members**2 @ residuals**2


def critical_value(count: int, residuals: Floats) -> float:
    """The standard errors that no difference, of any two arms in any measure, exceeds 95 times in 100."""
    scaled = residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-12)
    draws = np.random.default_rng(0).multivariate_normal(
        np.zeros(scaled.shape[1]), scaled.T @ scaled, (count, SIMULATIONS)
    )
    largest = np.max([np.abs(one - other) for one, other in combinations(draws, 2)], axis=(0, 2))
    return float(np.quantile(largest, CONFIDENCE) / np.sqrt(2))
