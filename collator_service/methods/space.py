"""The space of browsing, in which people who browse alike lie close together."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import hstack

from collator_service.browsing import Browsing
from shared.arrays import Factors
from shared.recipe.model import one_thread
from shared.recipe.options import Signal

DIMENSIONS = 24
SPARE = 8
ROUNDS = 5
PERSON_POWER, TERM_POWER = 0.25, 0.35


@dataclass(frozen=True)
class Space:
    directions: dict[Signal, Factors]
    """Terms by dimensions."""
    centres: dict[Signal, Factors]
    """The average person's place."""

    def places(self, browsing: Browsing) -> dict[Signal, Factors]:
        """What each signal adds to each person's place."""
        parts = {signal: browsing[signal] @ directions for signal, directions in self.directions.items()}
        lengths = np.maximum(
            np.linalg.norm(np.sum(list(parts.values()), axis=0), axis=1, keepdims=True), 1e-20
        )
        return {signal: part / lengths - self.centres[signal] for signal, part in parts.items()}


def fit_space(browsing: Browsing, seed: int) -> Space:
    """A truncated SVD of browsing in which busy people and common terms count for less."""
    matrix = hstack(list(browsing.values()), format="csr", dtype=np.float32)
    people = ((matrix.sum(axis=1) + 1) ** (-2 * PERSON_POWER))[:, None]
    terms = ((matrix.sum(axis=0) + 1) ** -TERM_POWER)[:, None]
    axes = np.random.default_rng(seed).standard_normal((matrix.shape[1], DIMENSIONS + SPARE), np.float32)
    with one_thread():
        for _ in range(ROUNDS):
            axes = terms * (matrix.T @ (people * (matrix @ (terms * axes))))
            values, turn = np.linalg.eigh((axes.T @ axes).astype(np.float64))
            values = np.maximum(values, 1e-7 * values[-1] + 1e-20)
            axes = axes @ (turn / np.sqrt(values)).astype(np.float32)
    directions = (terms * axes * (values / values[-1]).astype(np.float32) ** 0.125)[:, -DIMENSIONS:]
    ends = np.cumsum([part.shape[1] for part in browsing.values()])
    by_signal = dict(zip(browsing, np.split(np.ascontiguousarray(directions), ends[:-1]), strict=True))
    uncentred = Space(by_signal, {signal: np.zeros(DIMENSIONS, np.float32) for signal in browsing})
    return Space(by_signal, {s: place.mean(axis=0) for s, place in uncentred.places(browsing).items()})
