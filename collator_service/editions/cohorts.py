"""Cohorts of people who browse alike, built from the whole population."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array

from collator_service.browsing import Browsing
from collator_service.editions.clustering import cluster, membership
from collator_service.editions.table import NO_TERM, CohortTable
from collator_service.embedding import Space, fit_space
from shared.arrays import Factors, Floats, Integers
from shared.errors import InputError
from shared.factorization.native.threads import one_blas_thread
from shared.modes import EPSILON
from shared.parallel.map import ParallelMap, serial_map
from shared.recipe.options import Signal
from shared.recipe.rows import unit
from shared.recipe.score_features import Profiles

__all__ = ["CohortAssigner", "CohortTable", "Cohorts", "build_cohorts", "random_share"]

MAX_COHORTS = 300
MIN_RANDOM_SHARE = 0.05
TYPICAL_TERMS = 20
STRONGEST = 24
"""Cohorts are cut along so many dimensions. One number out of 300 cannot carry the weaker ones."""


def random_share(count: int) -> float:
    """The share of people whose draw is uniform over all `count` cohorts.

    With a share s, a person's own cohort is 1 + K (1 - s) / s times as likely as any other. That is at
    most e^epsilon once s is K / (K + e^epsilon - 1) or more.
    """
    return max(MIN_RANDOM_SHARE, count / (count + math.expm1(EPSILON)))


@dataclass(frozen=True)
class CohortAssigner:
    """Finds a newcomer's cohort. It reads people's own rows, so training never sees it."""

    space: Space
    centres: Factors
    bonuses: Factors

    def assign(self, browsing: Browsing) -> Integers:
        with one_blas_thread():
            likeness = _points(self.space.profiles(browsing)) @ self.centres.T
        likeness += self.bonuses
        members: Integers = likeness.argmax(axis=1)
        return members

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "centres": self.centres,
            "bonuses": self.bonuses,
            **{f"columns_{signal}": self.space.columns[signal] for signal in Signal},
            **{f"directions_{signal}": self.space.directions[signal] for signal in Signal},
            **{f"origin_{signal}": self.space.origins[signal] for signal in Signal},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        space = Space(
            {signal: arrays[f"columns_{signal}"] for signal in Signal},
            {signal: arrays[f"directions_{signal}"] for signal in Signal},
            {signal: arrays[f"origin_{signal}"] for signal in Signal},
        )
        return cls(space, arrays["centres"], arrays["bonuses"])


@dataclass(frozen=True)
class Cohorts:
    members: Integers
    """Each person's cohort."""
    table: CohortTable
    sorter: CohortAssigner


def build_cohorts(
    browsing: Browsing, *, least: int, seed: int, parallel_map: ParallelMap = serial_map
) -> Cohorts:
    """At most `MAX_COHORTS` cohorts, each of `least` people or more."""
    population = browsing[Signal.HOST].shape[0]
    if population < least:
        raise InputError(f"A cohort needs {least} people. The collator must ingest more logs.")
    (cohorts,) = parallel_map(partial(_build, min(MAX_COHORTS, population // least), least, seed), [browsing])
    return cohorts


def _build(count: int, least: int, seed: int, browsing: Browsing) -> Cohorts:
    space = fit_space(browsing, seed)
    profiles = space.profiles(browsing)
    with one_blas_thread():
        members, centres, bonuses = cluster(_points(profiles), count, least, seed)

    merges = linkage(centres, "ward")[:, :2].astype(np.int32) if count > 1 else np.zeros((0, 2), np.int32)
    leaves = np.eye(2 * count - 1, count, dtype=np.float32)
    for step, children in enumerate(merges):
        leaves[count + step] = leaves[children].sum(axis=0)
    nodes, cohorts = csr_array(leaves), membership(members, count)
    sizes = nodes @ cohorts.sum(axis=1)
    table = CohortTable(
        merges,
        {
            signal: Profiles(
                nodes @ (cohorts @ part.embedding) / sizes[:, None], nodes @ (cohorts @ part.activity) / sizes
            )
            for signal, part in profiles.items()
        },
        {signal: _typical(nodes, cohorts @ terms, sizes) for signal, terms in browsing.items()},
    )
    return Cohorts(members, table, CohortAssigner(space, centres, bonuses))


def _points(profiles: dict[Signal, Profiles]) -> Factors:
    return unit(np.sum([part.embedding[:, :STRONGEST] for part in profiles.values()], axis=0))


def _typical(nodes: csr_array, counts: csr_array, sizes: Floats) -> Integers:
    """The terms whose count in each node lies the most standard deviations above the population's rate."""
    rates = counts.sum(axis=0) / sizes[-1]
    typical = np.full((len(sizes), TYPICAL_TERMS), NO_TERM, np.int32)
    for node, size in enumerate(sizes):
        found = nodes[[node]] @ counts
        expected = size * rates[found.indices]
        excess = (found.data - expected) / np.sqrt(expected + 1)
        if many := min(TYPICAL_TERMS, found.nnz):
            typical[node, :many] = found.indices[np.argpartition(-excess, many - 1)[:many]]
    return typical
