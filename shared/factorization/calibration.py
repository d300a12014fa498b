"""How the Bayesian engine's scores become probabilities."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from shared.arrays import Factors, Floats

MAX_HELD, HELD_SHARE = 3_000, 0.05
MIN_SLOPE = 0.05
"""Calibration must not flatten or reverse the ranking."""


def probability(scores: Floats) -> Floats:
    """The chance that a customer likes an item, from the dot product of their rows: `1 / (1 + e^-score)`.

    It is calibrated for even odds: among pairs of which half are purchases and half are the same customers
    with items drawn uniformly, about this share are purchases. It is not the chance of a sale.
    """
    chances: Floats = expit(scores)
    return chances


def hold_back(purchases: csr_array, rng: np.random.Generator) -> csr_array:
    """Choose a few random purchases to calibrate on."""
    held = purchases.copy()
    held.data[:] = False
    held.data[rng.choice(held.nnz, min(MAX_HELD, int(HELD_SHARE * held.nnz)), replace=False)] = True
    held.eliminate_zeros()
    return held


def calibration(customers: Factors, items: Factors, held: csr_array, rng: np.random.Generator) -> Floats:
    """The slope and shift after which scores tell `held` from uniform draws: Platt's logistic regression.

    Posterior means alone are too sure, the more so the more factors there are.
    """
    buyers, bought = held.nonzero()
    shown = np.concatenate([bought, rng.integers(max(len(items), 1), size=len(bought))])
    scores = (customers[np.tile(buyers, 2)] * items[shown]).sum(axis=1)
    inputs = np.column_stack([scores, np.ones(len(scores))])
    truth = np.arange(len(scores)) < len(bought)

    # A unit Gaussian prior around "no change" decides when little is held. With the curvature at its upper
    # bound, every step improves the fit.
    line = unchanged = np.array([1.0, 0.0])
    inverse = np.linalg.inv(inputs.T @ inputs / 4 + np.eye(2))
    for _ in range(100):
        line = line + inverse @ (inputs.T @ (truth - probability(inputs @ line)) + unchanged - line)
    return np.array([max(line[0], MIN_SLOPE), line[1]])
