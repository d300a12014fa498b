"""Spherical k-means in which no cluster falls below a least size."""

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Integers
from shared.recipe.rows import unit

ROUNDS = 25
BIDS = 3
BID = 0.03
"""The most that a bonus changes at once, as a cosine."""
SAMPLE = 30_000
"""The centres are placed among so many points."""


def membership(members: Integers, count: int) -> csr_array:
    """Clusters by points."""
    points = np.arange(len(members), dtype=np.int32)
    cells = (members.astype(np.int32), points)
    return csr_array((np.ones(len(members), np.float32), cells), shape=(count, len(members)))


def cluster(points: Factors, count: int, least: int, seed: int) -> tuple[Integers, Factors, Factors]:
    """Each point's cluster, the centres, and the bonus with which each small cluster attracts points.

    As in an auction, a cluster below the least size raises its bonus and one above it lowers it.
    """
    sample = points[np.random.default_rng(seed).permutation(len(points))[:SAMPLE]]
    centres, bonuses, quota = sample[:count], np.zeros(count, np.float32), least * len(sample) / len(points)
    for _ in range(ROUNDS):
        likeness = sample @ centres.T
        for _ in range(BIDS):
            members = (likeness + bonuses).argmax(axis=1)
            shortfall = np.clip(1 - np.bincount(members, minlength=count) / quota, -1, 1)
            bonuses = np.maximum(bonuses + BID * shortfall, 0).astype(np.float32)
        centres = unit(membership(members, count) @ sample + 1e-3 * centres)
    return _fill(points @ centres.T + bonuses, least), centres, bonuses


def _fill(likeness: Factors, least: int) -> Integers:
    """Give each point its best cluster; then small clusters take the spare points that lose least by it."""
    members: Integers = likeness.argmax(axis=1)
    best, sizes = likeness.max(axis=1), np.bincount(members, minlength=likeness.shape[1])
    for short in np.flatnonzero(sizes < least):
        spare = np.flatnonzero(sizes[members] > least)
        for point in spare[np.argsort(best[spare] - likeness[spare, short], kind="stable")]:
            if sizes[members[point]] > least:
                sizes[members[point]] -= 1
                members[point] = short
                sizes[short] += 1
                if sizes[short] == least:
                    break
    return members
