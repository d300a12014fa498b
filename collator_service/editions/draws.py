"""Randomised response over cohorts: the one look at a person's browsing that a store ever gets."""

import numpy as np

from collator_service.editions.cohorts import random_share
from shared import conditions
from shared.arrays import Integers


def draw(cohorts: Integers, count: int, purpose: str) -> Integers:
    """Each person's own cohort or, with probability `random_share(count)`, any of the `count` alike."""
    noise = np.frombuffer(conditions.secret(purpose, 16 * len(cohorts)), np.uint64)
    coins, choices = noise.reshape(2, -1)
    return np.where(coins / 2.0**64 < random_share(count), (choices % count).astype(np.int64), cohorts)
