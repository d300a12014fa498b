"""Power-law matrices of the two sizes in the paper's Table I. They show speed, never accuracy."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

TASTES = 50
OWN_TASTE = 0.5
"""The share of a person's cells that come from their own taste's columns: something to fit."""


@dataclass(frozen=True)
class Size:
    customers: int
    items: int
    purchases: int
    hosts: int
    visits: int

    def scaled(self, share):
        return Size(*(round(number * share) for number in vars(self).values()))


SIZES = {
    "retail": Size(customers=48_362, items=61_292, purchases=349_290, hosts=79_286, visits=8_661_815),
    "apps": Size(customers=137_181, items=63_650, purchases=2_815_509, hosts=81_977, visits=3_330_998),
}


def power_law(rows, columns, cells, seed=0):
    """Exactly `cells` float32 ones with sorted int32 indices. Row `u` has taste `u % TASTES`."""
    if cells > rows * columns // 4:
        raise ValueError("A power-law matrix cannot be this dense.")
    rng = np.random.default_rng(seed)
    row_of_rank, column_of_rank = rng.permutation(rows), rng.permutation(columns)
    keys = np.empty(0, np.int64)
    while len(keys) < cells:
        draws = (cells - len(keys)) * 5 // 4 + 100
        row, rank = row_of_rank[_ranks(rows, 0.5, draws, rng)], _ranks(columns, 0.8, draws, rng)
        own = np.minimum(rank - rank % TASTES + row % TASTES, columns - 1)
        column = column_of_rank[np.where(rng.random(draws) < OWN_TASTE, own, rank)]
        keys = np.sort(np.concatenate([keys, row * columns + column]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
    keys = np.delete(keys, rng.choice(len(keys), len(keys) - cells, replace=False))
    indptr = np.searchsorted(keys, np.arange(rows + 1) * columns).astype(np.int32)
    return csr_array((np.ones(cells, np.float32), (keys % columns).astype(np.int32), indptr), (rows, columns))


def purchases(size, seed=0):
    return power_law(size.customers, size.items, size.purchases, seed)


def visits(size, seed=0):
    return power_law(size.customers, size.hosts, size.visits, seed + 1)


def joined(size, seed=0):
    """`[purchases | visits]`, the input of the paper's expansion."""
    return hstack([purchases(size, seed), visits(size, seed)], format="csr")


def _ranks(count, exponent, draws, rng):
    """Numbers below `count`, with a chance that falls as `(number + 1) ** -exponent`."""
    rise = 1 - exponent
    ranks = (1 + rng.random(draws) * ((count + 1) ** rise - 1)) ** (1 / rise) - 1
    return np.minimum(ranks.astype(np.int64), count - 1)
