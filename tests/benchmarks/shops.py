"""Models of bare matrices, under made-up IDs, for the serving benchmarks."""

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import NO_TIME
from store_agent.model.building import build_model
from store_agent.orders.history import Catalog, Orders, Referrals


def model_of(purchases, customer_factors, item_factors, referred=None):
    customers, items = purchases.shape
    referred = csr_array((0, items)) if referred is None else referred
    ids, blank = numbered("customer{:07}@example.com", customers), np.full(items, "")
    times = np.full(purchases.nnz, NO_TIME)
    catalog = Catalog(blank, blank, blank, np.ones(items, bool))
    referrals = Referrals(numbered("site{:07}.example", referred.shape[0]), referred)
    orders = Orders(ids, ids, numbered("SKU-{:07}", items), purchases, times, times, catalog, referrals)
    return build_model(orders, customer_factors, item_factors)


def numbered(pattern, count):
    return np.array([pattern.format(number) for number in range(count)], np.str_)
