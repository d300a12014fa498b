"""Join a store's purchases with what its release lets training see, then tune and train."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from collator_service.methods.imputation import impute
from collator_service.methods.sides import CohortSide, ExactSide
from shared.arrays import Flags, Integers
from shared.factorization import Cells
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.recipe.expansion import expand
from shared.recipe.hyperparameters import Settings
from shared.recipe.model import Recipe
from shared.recipe.options import Method, Plan, Signal, TrainOptions
from shared.recipe.score_features import Profiles
from shared.recipe.training import Trained, train_with

__all__ = ["CohortSide", "ExactSide", "train"]


def train(
    purchases: csr_array,
    side: ExactSide | CohortSide,
    options: TrainOptions,
    *,
    times: Integers | None = None,
    settings: Settings | None = None,
    seed: int,
    progress: Progress = silent,
    parallel_map: ParallelMap = serial_map,
) -> Trained:
    """The joined model. It is tuned unless `settings` are given. `times` align with `purchases.indices`."""
    plan = Plan.of(options, purchases, seed)
    uses_browsing = plan.follows_paper or settings is None or settings.signals
    seen = side.see([signal for signal in Signal if signal in options.signal and uses_browsing], plan)

    matched = np.zeros(purchases.shape[0], bool)
    matched[side.rows] = True
    terms = {signal: Cells(_among_all(matrix, matched), matched) for signal, matrix in seen.terms.items()}
    profiles = {signal: _for_all(part, matched) for signal, part in seen.profiles.items()}
    imputing = partial(impute, kind=options.imputation, timelines=seen.timelines, times=times)
    recipe = Recipe(plan, imputing if options.method == Method.IMPUTE else expand, terms, profiles)
    return train_with(recipe, purchases, settings, progress, parallel_map)


def _among_all(terms: csr_array, matched: Flags) -> csr_array:
    """The same rows, with an empty one for each unmatched customer."""
    starts = terms.indptr[np.concatenate([[0], np.cumsum(matched)])]
    return csr_array((terms.data, terms.indices, starts), shape=(len(matched), terms.shape[1]))


def _for_all(profiles: Profiles, matched: Flags) -> Profiles:
    """The same profiles, with zeros for each unmatched customer."""
    embedding = np.zeros((len(matched), profiles.embedding.shape[1]), np.float32)
    activity = np.zeros(len(matched), np.float32)
    embedding[matched], activity[matched] = profiles.embedding, profiles.activity
    return Profiles(embedding, activity)
