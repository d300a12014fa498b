"""From settings to the two matrices that a store receives."""

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors
from shared.factorization.native.threads import one_blas_thread
from shared.recipe import blend, score_features
from shared.recipe.expansion import Expansion
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import EXTRA_COLUMNS


def fit_model(method: Expansion, purchases: csr_array, settings: Settings) -> tuple[Factors, Factors]:
    with one_blas_thread():
        customers, items = method.embed(purchases, settings, None)
        if method.plain:
            customers[~customers.any(axis=1)] = customers.mean(axis=0)
        else:
            biases, tastes = score_features.read(purchases, customers, items, method.profile(settings))
            customers, items = blend.fold(tastes, settings.blend, method.options.factors)
            customers = np.hstack([customers, *(view.customers for view in biases)])
            items = np.hstack([items, *(blend.item_scales(view, settings.blend) for view in biases)])
            # Tuning cannot judge an item without buyers, so it is taken for an average one with the fewest.
            buyers = purchases.sum(axis=0)
            if buyers.any():
                items[buyers == 0] = items[buyers == buyers[buyers > 0].min()].mean(axis=0)
    padding = ((0, 0), (0, method.options.factors + EXTRA_COLUMNS - items.shape[1]))
    return np.pad(customers, padding), np.pad(items, padding)
