"""Cohorts of people who browse alike, built from the whole population."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from collator_service.browsing import Browsing
from collator_service.editions.clustering import assign, find_centres
from collator_service.embedding import Space, fit_space
from shared.arrays import Factors, Flags, Integers
from shared.factorization.native.threads import one_blas_thread
from shared.linalg import unit
from shared.recipe.options import Signal

MAX_COHORTS = 8
DIMENSIONS = 24
"""Cohorts are cut along the strongest dimensions of browsing. One label cannot carry the weaker ones."""
TERM_POWER = 0.5
"""Common terms count for less here than in a person's own profile, since they part few people."""


@dataclass(frozen=True)
class CohortAssigner:
    """Finds the cohorts that people are near to. It reads their own rows, so training never sees it."""

    space: Space
    centres: Factors

    def cosines(self, browsing: Browsing) -> Factors:
        """People by cohorts: how near each person lies to each centre."""
        with one_blas_thread():
            return _points(self.space, browsing) @ self.centres.T

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Named arrays from which `from_arrays` makes the same assigner."""
        space = {f"{field} {s}": part[s] for field, part in vars(self.space).items() for s in Signal}
        return {"centres": self.centres, **space}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `to_arrays`."""
        space = Space(*({s: arrays[f"{field.name} {s}"] for s in Signal} for field in fields(Space)))
        return cls(space, arrays["centres"])


def fit_assigner(browsing: Browsing, *, count: int, seed: int) -> CohortAssigner:
    """Find the centres of `count` cohorts in a sample of the population."""
    space = fit_space(browsing, seed, TERM_POWER)
    with one_blas_thread():
        centres = find_centres(_points(space, browsing), count, np.random.default_rng(seed))
    return CohortAssigner(space, centres)


def first_members(cosines: Factors, sensitive: Flags, rng: np.random.Generator) -> Integers:
    """Fill empty cohorts equally, and return each person's.

    If the bound on sensitive categories cannot be kept, there are fewer cohorts. One cohort always keeps it.
    """
    for count in range(cosines.shape[1], 1, -1):
        nobody = np.zeros((count, 1 + sensitive.shape[1]), np.int64)
        if (members := assign(cosines[:, :count], sensitive, nobody, rng)) is not None:
            return members
    return np.zeros(len(cosines), np.int64)


def _points(space: Space, browsing: Browsing) -> Factors:
    parts = [profiles.embedding[:, :DIMENSIONS] for profiles in space.profiles(browsing).values()]
    return unit(np.sum(parts, axis=0))
