"""Top-n straight from factor matrices, for callers that have no model file."""

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Floats, Integers
from shared.errors import InputError
from store_agent.model.checking import MAX_FACTORS
from store_agent.ranking.index import Index


def top_items(
    customer_factors: Floats, item_factors: Floats, owned: csr_array, n: int = 10
) -> tuple[Integers, Factors]:
    """Each customer's `n` best items that they do not own, and the scores: two (customers, n) arrays.

    Where a customer's items run out come -1 and -inf.
    """
    rows, factors = (np.ascontiguousarray(given, np.float32) for given in (customer_factors, item_factors))
    if owned.shape != (len(rows), len(factors)) or not rows.shape[1] == factors.shape[1] <= MAX_FACTORS:
        raise InputError("The factors and the purchases do not have matching shapes.")
    if n < 1 or not (np.isfinite(rows).all() and np.isfinite(factors).all()):
        raise InputError("Ranking needs finite factors and an n of 1 or more.")
    owned = csr_array(owned).sorted_indices()
    return Index(factors).top_of_each(
        rows, n, owned.indptr.astype(np.int64), owned.indices.astype(np.int32), np.ones(len(factors), bool)
    )
