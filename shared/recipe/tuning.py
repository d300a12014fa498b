"""Choosing settings on hidden purchases: first for the store alone, then with browsing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from shared.parallel.map import ParallelMap
from shared.recipe.hyperparameters import CONFIDENCE, REGULARIZATION, SIGNAL_WEIGHT, Settings
from shared.recipe.model import Recipe
from shared.recipe.options import Signal
from shared.recipe.trial import Fold, Trial, make_folds, run_trial

FIRST_WEIGHT = 0.5
BROWSING_ERRORS = 2.0
"""By how many standard errors browsing as a whole, and each signal among others, must gain to be used."""
STEP_ERRORS = 1.0
"""The same for a step of the search. Otherwise noise walks a small store's settings across a plateau."""
MIN_JUDGES = 50
"""With fewer test customers, a standard error is itself too uncertain to show a gain."""
STEPS = (1.0, 0.5, 0.25, 0.125)

Axis = Callable[[Settings, float], Settings]
"""Moves some settings up or down by a number of steps."""


def tune(
    recipe: Recipe, purchases: csr_array, reach: Callable[[float], None], parallel_map: ParallelMap
) -> Settings:
    """The best settings that a fixed number of trials finds. `reach` is told the fraction that is done."""
    plan, method = recipe.plan, recipe.method
    folds, trials = make_folds(purchases, plan.seed), plan.trials
    if not folds or not trials:
        return Settings()
    trial = partial(run_trial, recipe, folds)

    def search(start: Settings, axes: Sequence[Axis], halves_done: int) -> Trial:
        """Step along each axis in turn for as long as that helps, then again with shorter steps."""
        (best,), tried = parallel_map(trial, [start]), [_point(start)]
        for step, axis in product(STEPS, axes):
            while len(tried) < trials:
                reach((halves_done + len(tried) / trials) / 2)
                around = [axis(best.settings, -step), axis(best.settings, step)]
                untried = [settings for settings in around if _point(settings) not in tried]
                new = untried[: trials - len(tried)]
                if not new:
                    break
                tried += map(_point, new)
                challenger = min(parallel_map(trial, new), key=lambda result: result.mpr)
                if _gains(challenger, best, folds, STEP_ERRORS):
                    best = challenger
        return best

    axes = () if plan.is_bayesian else (_ridge, _confidence)
    if plan.follows_paper:
        return search(Settings().weighing(dict.fromkeys(method.terms, 1.0)), axes, 1).settings

    alone = search(Settings(), axes, 0)
    if not method.terms:
        return alone.settings
    sizes = {signal: cells.by_row.nnz**0.5 for signal, cells in method.terms.items()}
    weights = {signal: FIRST_WEIGHT * size / sum(sizes.values()) for signal, size in sizes.items()}
    joined = search(alone.settings.weighing(weights), (_weights, *axes) if method.reads_weights else axes, 1)
    for signal in sorted(sizes, key=sizes.__getitem__) if len(sizes) > 1 else ():
        without, heavier = parallel_map(trial, [_one_weight(joined.settings, signal, by) for by in (0, 3)])
        joined = min(joined, heavier, key=lambda result: result.mpr)
        if not _gains(joined, without, folds, BROWSING_ERRORS):
            joined = without
    return (joined if _gains(joined, alone, folds, BROWSING_ERRORS) else alone).settings


def _gains(richer: Trial, simpler: Trial, folds: list[Fold], standard_errors: float) -> bool:
    """A paired test. A customer's purchases in different folds are not independent, so they count as one."""
    customers = np.concatenate([fold.holdout.customers for fold in folds])
    gains = np.bincount(customers, simpler.percentiles - richer.percentiles)[np.unique(customers)]
    error = gains.std() / np.sqrt(len(gains))
    return len(gains) >= MIN_JUDGES and bool(gains.mean() > standard_errors * error)


def _point(settings: Settings) -> list[float]:
    """What a fit depends on, rounded so that a step there and back arrives at the same point."""
    return [round(number, 7) for number in replace(settings, blend=()).to_numbers()]


def _scaled(value: float, factor: float, limits: tuple[float, float]) -> float:
    return float(np.clip(value * factor, *limits))


def _ridge(settings: Settings, steps: float) -> Settings:
    return replace(settings, regularization=_scaled(settings.regularization, 1.5**steps, REGULARIZATION))


def _confidence(settings: Settings, steps: float) -> Settings:
    return replace(settings, confidence=_scaled(settings.confidence, 3**steps, CONFIDENCE))


def _weights(settings: Settings, steps: float) -> Settings:
    return settings.weighing({s: _scaled(w, 3.5**steps, SIGNAL_WEIGHT) for s, w in settings.signals.items()})


def _one_weight(settings: Settings, signal: Signal, factor: float) -> Settings:
    weights = settings.signals
    return settings.weighing(weights | {signal: _scaled(weights[signal], factor, SIGNAL_WEIGHT)})
