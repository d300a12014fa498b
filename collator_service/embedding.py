"""The space of browsing, in which people who browse alike lie in the same direction."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from collator_service.browsing import Browsing
from shared.arrays import Factors, Integers
from shared.factorization.native.threads import one_blas_thread
from shared.linalg import subspace_iteration
from shared.recipe.options import Signal
from shared.recipe.rows import summed
from shared.recipe.score_features import Profiles

DIMENSIONS = 64
MAX_TERMS = 100_000
"""Of each signal, the commonest. Rarer ones add little but memory."""
ROUNDS = 4
PERSON_POWER, TERM_POWER = 0.25, 0.35
"""A cell is divided by these powers of its row's and its column's sum, or giants would set every axis."""


@dataclass(frozen=True)
class Space:
    """A linear map from people's terms to a few dimensions."""

    columns: dict[Signal, Integers]
    """The terms of each signal that count."""
    directions: dict[Signal, Factors]
    """Those terms by dimensions, the strongest dimension first."""
    origins: dict[Signal, Factors]
    """Where the average person would lie if it were not subtracted."""

    def profiles(self, browsing: Browsing) -> dict[Signal, Profiles]:
        """What each signal adds to each person's profile."""
        sums = {
            signal: summed(only(browsing[signal], self.columns[signal]), rows)
            for signal, rows in self.directions.items()
        }
        lengths: Factors = np.maximum(np.linalg.norm(sum(sums.values()), axis=1, keepdims=True), 1e-15)
        return {
            signal: Profiles(total / lengths - self.origins[signal], browsing[signal].sum(axis=1))
            for signal, total in sums.items()
        }


def fit_space(browsing: Browsing, seed: int, term_power: float = TERM_POWER) -> Space:
    """Find the space by a truncated SVD of people by terms."""
    columns: dict[Signal, Integers] = {
        signal: np.sort(np.argsort(-matrix.sum(axis=0), kind="stable")[:MAX_TERMS])
        for signal, matrix in browsing.items()
    }
    by_person = hstack([only(browsing[signal], kept) for signal, kept in columns.items()], format="csr")
    by_term = by_person.T.tocsr()
    people = (by_person.sum(axis=1) + 1)[:, None] ** (-2 * PERSON_POWER)
    terms = (by_term.sum(axis=1) + 1)[:, None] ** -term_power
    axes = np.random.default_rng(seed).standard_normal((len(terms), DIMENSIONS), np.float32)
    with one_blas_thread():
        axes, values = subspace_iteration(
            lambda axes: terms * summed(by_term, people * summed(by_person, terms * axes)), axes, ROUNDS, 1e-7
        )
    # `values` are the singular values to the fourth power; a dimension gains the root of its own.
    directions = terms * axes * (values / values[0]).astype(np.float32) ** 0.125
    ends = np.cumsum([len(kept) for kept in columns.values()])
    by_signal = dict(zip(browsing, np.split(directions, ends[:-1]), strict=True))
    uncentred = Space(columns, by_signal, dict.fromkeys(browsing, np.zeros(DIMENSIONS, np.float32)))
    origins = {signal: part.embedding.mean(axis=0) for signal, part in uncentred.profiles(browsing).items()}
    return Space(columns, by_signal, origins)


def only(terms: csr_array, columns: Integers) -> csr_array:
    """These columns, which are distinct and sorted; without a copy if they are all."""
    return terms if len(columns) == terms.shape[1] else terms[:, columns]
