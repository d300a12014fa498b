"""The entry to training: tune the settings, then fit the model."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from shared.arrays import Factors
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.recipe.hyperparameters import Settings
from shared.recipe.model import Recipe
from shared.recipe.options import Plan, TrainOptions
from shared.recipe.tuning import tune


@dataclass(frozen=True)
class Trained:
    """A model, and the settings with which it was fitted."""

    customer_factors: Factors
    item_factors: Factors
    """Both are `factors + EXTRA_COLUMNS` wide. A score is the dot product of two rows."""
    settings: Settings


def train_alone(
    purchases: csr_array,
    options: TrainOptions,
    *,
    settings: Settings | None = None,
    seed: int,
    progress: Progress = silent,
    parallel_map: ParallelMap = serial_map,
) -> Trained:
    """The store-only model. It is tuned unless `settings` are given."""
    purchases = csr_array(purchases)  # a `csr_matrix` sums to other shapes
    return train_with(Recipe(Plan.of(options, purchases, seed)), purchases, settings, progress, parallel_map)


def train_with(
    recipe: Recipe,
    purchases: csr_array,
    settings: Settings | None,
    progress: Progress,
    parallel_map: ParallelMap,
) -> Trained:
    """Fit a recipe. It is tuned first unless `settings` are given."""
    plan = recipe.plan
    if settings is None:
        # Every step is reported, tried or not, so that the reports say nothing about the data.
        steps = [step / (2 * plan.trials) for step in range(2 * plan.trials)] + [1.0]

        def reach(done: float) -> None:
            while steps and steps[0] <= done:
                progress("tuning", steps.pop(0))

        reach(0.0)
        settings = tune(recipe, purchases, reach, parallel_map)
        reach(1.0)
    weights = {s: 1.0 if plan.follows_paper else settings.signals.get(s, 0.0) for s in recipe.terms}
    settings = settings.weighing(weights)
    progress("training", 0.0)
    customers, items = recipe.fit(purchases, settings)
    progress("training", 1.0)
    return Trained(customers, items, settings)
