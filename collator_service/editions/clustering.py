"""Spherical k-means with clusters of equal size, in none of which a sensitive category stands out.

Both constraints are met through their Lagrange multipliers. A cluster that is too small raises a bonus that
it pays to every point, and one with too many visitors of a category raises a price that it charges them.
"""

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Flags, Floats, Integers
from shared.linalg import unit

SAMPLE = 30_000
"""The centres are placed among this many points."""
CENTRE_ROUNDS = 25
MIN_ROUNDS, MAX_ROUNDS = 4, 300
"""The rounds in which `assign` adjusts bonuses and prices."""
PRICE_STEP = 0.02
JITTER = 0.02
"""The noise that parts identical points, which no price could. Both numbers are cosines."""

MAX_EXCESS = 0.10
"""How far a cohort's share of a sensitive category's visitors may lie above the population's."""
MIN_EXCESS = 0.04
NOISE_MARGIN = 0.45
"""Random draws move a share in a cohort of n people by up to 0.15 / sqrt(n). This is three times that."""
HEADROOM_FOR_NEWCOMERS = 0.01
"""Cohorts start this far inside the bound, or a single newcomer might fit nowhere."""
MIN_SIZE_WITH_NEWCOMERS = 0.97
"""Cohorts start equal. Newcomers may leave one at this fraction of an equal share, but no lower."""


def membership(members: Integers, count: int) -> csr_array:
    """A matrix of clusters by points, with a one where the point is a member."""
    points = np.arange(len(members), dtype=np.int32)
    cells = (members.astype(np.int32), points)
    return csr_array((np.ones(len(members), np.float32), cells), shape=(count, len(members)))


def tally_of(members: Integers, count: int, sensitive: Flags) -> Integers:
    """One row for each cluster: its size, and then its number of visitors of each sensitive category."""
    columns = [members, *(members[visitors] for visitors in sensitive.T)]
    return np.column_stack([np.bincount(column, minlength=count) for column in columns])


def find_centres(points: Factors, count: int, rng: np.random.Generator) -> Factors:
    """The unit centres of `count` clusters of equal size."""
    sample = points[rng.permutation(len(points))[:SAMPLE]]
    centres, bonuses = sample[:count], np.zeros((count, 1), np.float32)
    for _ in range(CENTRE_ROUNDS):
        members = _balance(centres @ sample.T, np.full(count, len(sample) // count), bonuses)
        centres = unit(membership(members, count) @ sample + 1e-3 * centres)
    return centres


def assign(
    cosines: Factors, sensitive: Flags, earlier: Integers, rng: np.random.Generator
) -> Integers | None:
    """Each point's cluster, or None if no way was found to keep every sensitive category within its bound.

    `cosines` is points by clusters, and `sensitive` is points by categories. `earlier` is the tally of those
    whom the clusters already hold.
    """
    count = len(earlier)
    totals = earlier.sum(axis=0) + np.append(len(sensitive), sensitive.sum(axis=0))
    size = totals[0] / count
    min_size, headroom = (MIN_SIZE_WITH_NEWCOMERS, 0) if earlier.any() else (1, HEADROOM_FOR_NEWCOMERS)
    quotas = int(min_size * size) - earlier[:, 0]
    bounds = totals[1:] / totals[0] + max(MAX_EXCESS - NOISE_MARGIN / np.sqrt(size), MIN_EXCESS) - headroom

    scores = np.ascontiguousarray(cosines.T) + JITTER * rng.standard_normal(cosines.T.shape, np.float32)
    surplus = (sensitive - bounds).T.astype(np.float32)
    bonuses, prices = np.zeros((count, 1), np.float32), np.zeros((count, len(bounds)), np.float32)
    for rounds in range(1, MAX_ROUNDS + 1):
        members = _balance(scores - prices @ surplus, quotas, bonuses)
        tally = earlier + tally_of(members, count, sensitive)
        too_many = tally[:, 1:] > bounds * tally[:, :1]
        if rounds >= MIN_ROUNDS and not too_many.any():
            return members
        prices += PRICE_STEP * too_many
    return None


def _balance(scores: Floats, quotas: Integers, bonuses: Floats) -> Integers:
    """Give each column of `scores` its best row, but each row at least its quota. Updates `bonuses`."""
    if len(scores) == 1:
        return np.zeros(scores.shape[1], np.int64)
    offers = scores + bonuses
    for cluster in np.flatnonzero((quotas > 0) & (quotas < scores.shape[1])):
        offers[cluster] = -np.inf
        gaps = offers.max(axis=0) - scores[cluster]
        bonuses[cluster] = max(np.partition(gaps, quotas[cluster])[quotas[cluster]], 0)
        offers[cluster] = scores[cluster] + bonuses[cluster]

    # Bonuses only come near the quotas. Clusters that are still short take the spare points that lose least.
    members: Integers = offers.argmax(axis=0)
    best = offers.max(axis=0)
    for cluster in np.argsort(-quotas, kind="stable"):
        spare = np.bincount(members, minlength=len(scores)) - np.maximum(quotas, 0)
        if spare[cluster] < 0:
            order = np.argsort(best - offers[cluster], kind="stable")
            free = np.zeros(len(order), bool)
            for donor in np.flatnonzero(spare > 0):
                free[np.flatnonzero(members[order] == donor)[: spare[donor]]] = True
            members[order[free][: -spare[cluster]]] = cluster
    return members
