"""From settings to the two matrices that a store receives."""

from contextlib import AbstractContextManager

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from shared.arrays import Factors
from shared.recipe import blend, views
from shared.recipe.expansion import Expansion
from shared.recipe.options import EXTRA_COLUMNS
from shared.recipe.settings import Settings

_BLAS = ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """BLAS adds in another order on more threads, and results must not depend on the machine's cores."""
    limit: AbstractContextManager[object] = _BLAS.limit(limits=1, user_api="blas")
    return limit


def taste_views(
    method: Expansion, purchases: csr_array, settings: Settings, customers: Factors, items: Factors
) -> list[views.View]:
    places = [method.places[signal] for signal in settings.signals if signal in method.places]
    return views.tastes(purchases, customers, items, views.unit(np.sum(places, axis=0)) if places else None)


def fit_model(method: Expansion, purchases: csr_array, settings: Settings) -> tuple[Factors, Factors]:
    with one_thread():
        customers, items = method.embed(purchases, settings, None)
        if method.plain:
            customers[~customers.any(axis=1)] = customers.mean(axis=0)
        else:
            tastes = blend.weigh(taste_views(method, purchases, settings, customers, items), settings.blend)
            biases = blend.weigh(views.popularity(purchases), settings.blend)
            customers, items = map(
                np.hstack, zip(blend.compress(*tastes, method.factors), biases, strict=True)
            )
    padding = ((0, 0), (0, method.factors + EXTRA_COLUMNS - items.shape[1]))
    return np.pad(customers, padding), np.pad(items, padding)
