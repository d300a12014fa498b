"""Ranks the hidden purchases of the paper's test by two factor matrices, for tests and benchmarks."""

import numpy as np

from shared.recipe.holdout import TILE_CUSTOMERS, Ranks, rank_products


def rank_hidden(customer_factors, item_factors, holdout):
    owned, factors = holdout.training[holdout.customers], np.ascontiguousarray(item_factors, np.float32)
    ahead, rivals = np.empty(len(holdout.items)), np.empty(len(holdout.items), np.int64)
    for start in range(0, len(ahead), TILE_CUSTOMERS):
        part = slice(start, start + TILE_CUSTOMERS)
        rows = customer_factors[holdout.customers[part]]
        ranks = rank_products(rows, factors, owned[part], holdout.items[part])
        ahead[part], rivals[part] = ranks.ahead, ranks.rivals
    return Ranks(ahead, rivals)
