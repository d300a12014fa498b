"""Randomised response over cohorts: the one look at a person's browsing that a store ever gets."""

import math

import numpy as np

from shared import conditions
from shared.arrays import Integers
from shared.modes import EPSILON


def random_share(count: int) -> float:
    """The share of people whose draw is uniform over all `count` cohorts.

    With a share s and K cohorts, a person's own cohort is 1 + K (1 - s) / s times as likely as any other.
    That equals e^epsilon at s = K / (K + e^epsilon - 1) (Kairouz, Oh and Viswanath, NeurIPS 2014).
    """
    return count / (count + math.expm1(EPSILON))


def draw(cohorts: Integers, count: int, purpose: str) -> Integers:
    """Each person's own cohort or, with probability `random_share(count)`, any of the `count` alike."""
    noise = np.frombuffer(conditions.secret(purpose, 16 * len(cohorts)), np.uint64)
    coins, choices = noise.reshape(2, -1)
    return np.where(coins / 2.0**64 < random_share(count), (choices % count).astype(np.int64), cohorts)
