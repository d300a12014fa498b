"""Recommendations for the visitors of one site, as in Table III of the paper."""

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Integers

MIN_VISITORS = 50


def site_rows(customer_factors: Factors, visitors: csr_array, people: Integers) -> Factors:
    """For each site, the mean row of its visitors in the expanded model, or zeros if it has too few.

    The row's product with an item's is the score that a visitor gives that item on average. `visitors` has
    a column for each site, and a row for each of `customer_factors` and `people`. A person whom the store
    uploaded under several IDs counts once.
    """
    _, firsts = np.unique(people, return_index=True)
    counts = visitors[firsts].sum(axis=0)[:, None]
    means = visitors[firsts].T @ customer_factors[firsts] / np.maximum(counts, 1)
    return np.where(counts >= MIN_VISITORS, means, 0).astype(np.float32)
