"""Tune, then train."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from shared.arrays import Factors
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.recipe.expansion import Expansion
from shared.recipe.hyperparameters import Settings
from shared.recipe.model import fit_model
from shared.recipe.options import Preset, TrainOptions
from shared.recipe.tuning import tune


@dataclass(frozen=True)
class Trained:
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
    return train_with(
        Expansion(options.sized_for(purchases), seed), purchases, settings, progress, parallel_map
    )


def train_with(
    method: Expansion,
    purchases: csr_array,
    settings: Settings | None,
    progress: Progress,
    parallel_map: ParallelMap,
) -> Trained:
    if settings is None:
        # Every step is reported, tried or not, so that the reports say nothing about the data.
        steps = [step / (2 * method.options.trials) for step in range(2 * method.options.trials)] + [1.0]

        def reach(done: float) -> None:
            while steps and steps[0] <= done:
                progress("tuning", steps.pop(0))

        reach(0.0)
        settings = tune(method, purchases, reach, parallel_map)
        reach(1.0)
    paper = method.options.preset == Preset.PAPER
    settings = settings.weighing({s: 1.0 if paper else settings.signals.get(s, 0.0) for s in method.terms})
    progress("training", 0.0)
    customers, items = fit_model(method, purchases, settings)
    progress("training", 1.0)
    return Trained(customers, items, settings)
