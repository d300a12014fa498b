"""From purchases and settings to the two matrices that a store receives."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Flags
from shared.factorization import Cells
from shared.factorization.native.threads import one_blas_thread
from shared.factorization.options import EXTRA_COLUMNS
from shared.recipe import blend, score_features
from shared.recipe.expansion import expand
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Plan, Signal
from shared.recipe.score_features import Profiles, View

Factorizer = Callable[[Plan, dict[Signal, Cells], csr_array, Settings, Flags | None], tuple[Factors, Factors]]
"""A method of the paper, `expand` or `impute`. In a trial, the flags say which purchases were not hidden."""


@dataclass(frozen=True)
class Recipe:
    """All that a model is made of, apart from purchases and settings."""

    plan: Plan
    factorize: Factorizer = expand
    terms: dict[Signal, Cells] = field(default_factory=dict)
    """Customers by terms, for each signal that has any."""
    profiles: dict[Signal, Profiles] = field(default_factory=dict)
    """What each signal adds to a customer's profile. It is zero for the unmatched."""

    def views(
        self, purchases: csr_array, settings: Settings, kept: Flags | None = None
    ) -> tuple[list[View], list[View]]:
        """Factorise, and return the views that become extra columns and those that share the factors."""
        customers, items = self.factorize(self.plan, self.terms, purchases, settings, kept)
        if not self.plan.blends:
            return [], [View(customers, items, {"plain": np.ones(len(items), np.float32)})]
        profiles = [self.profiles[signal] for signal in settings.signals]
        return score_features.read(purchases, customers, items, profiles)

    def fit(self, purchases: csr_array, settings: Settings) -> tuple[Factors, Factors]:
        """The customers' and the items' rows, both `factors + EXTRA_COLUMNS` wide."""
        with one_blas_thread():
            biases, views = self.views(purchases, settings)
            if self.plan.blends:
                customers, items = blend.compress(views, settings.blend, self.plan.factors)
                del views  # they are most of a job's memory
                customers = np.hstack([customers, *(view.customers for view in biases)])
                items = np.hstack([items, *(blend.item_scales(view, settings.blend) for view in biases)])
                # Tuning cannot judge an item without buyers, so it gets the mean of those with the fewest.
                buyers = purchases.sum(axis=0)
                if buyers.any():
                    items[buyers == 0] = items[buyers == buyers[buyers > 0].min()].mean(axis=0)
            else:
                customers, items = views[0].customers, views[0].items
                customers[~customers.any(axis=1)] = customers.mean(axis=0)
        padding = ((0, 0), (0, self.plan.factors + EXTRA_COLUMNS - items.shape[1]))
        return np.pad(customers, padding), np.pad(items, padding)
