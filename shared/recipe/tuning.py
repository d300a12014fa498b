"""Choosing settings on hidden purchases: first for the store alone, then with browsing."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from shared.recipe.expansion import Expansion
from shared.recipe.options import Engine, Preset, Signal
from shared.recipe.settings import CONFIDENCE, REGULARIZATION, SIGNAL_WEIGHT, Settings
from shared.recipe.trial import Fold, Outcome, make_folds, run_trial
from shared.spread import Spread

FIRST_WEIGHT = 0.5
BROWSING_ERRORS, SIGNAL_ERRORS = 2.0, 1.0
"""By how many standard errors browsing as a whole, and each signal among others, must gain to be used."""

Move = Callable[[Settings], list[Settings]]
"""Gives settings to try next to the best so far. Their trials are independent."""


def tune(method: Expansion, purchases: csr_array, reach: Callable[[float], None], spread: Spread) -> Settings:
    """Coordinate search. `reach` is told the fraction of the trials that is done."""
    folds, trials = make_folds(purchases, method.seed), method.options.trials
    if not folds or not trials:
        return Settings()
    trial = partial(run_trial, method, folds)
    # The Bayesian engine infers its own ridge and confidence.
    axes = () if method.options.engine == Engine.BAYES else (_ridge, _confidence)

    def search(start: Settings, moves: Iterator[Move], halves_done: int) -> Outcome:
        (best,), done = spread(trial, [start]), 1
        while done < trials and (move := next(moves, None)):
            reach((halves_done + done / trials) / 2)
            candidates = move(best.settings)[: trials - done]
            best = min(best, *spread(trial, candidates), key=lambda outcome: outcome.mpr)
            done += len(candidates)
        return best

    if method.options.preset == Preset.PAPER:
        start = Settings().weighing(dict.fromkeys(method.terms, 1.0))
        return search(start, _ever_finer(*axes), 1).settings

    alone = search(Settings(), _ever_finer(*axes), 0)
    if not method.terms:
        return alone.settings
    sizes = {signal: cells.by_row.nnz**0.5 for signal, cells in method.terms.items()}
    weights = {signal: FIRST_WEIGHT * size / sum(sizes.values()) for signal, size in sizes.items()}
    joined = search(alone.settings.weighing(weights), _ever_finer(_all_weights, *axes), 1)
    for signal in sorted(sizes, key=sizes.__getitem__) if len(sizes) > 1 else ():
        without, heavier = spread(trial, _one_weight(signal, joined.settings))
        joined = min(joined, heavier, key=lambda outcome: outcome.mpr)
        if not _gains(joined, without, folds, SIGNAL_ERRORS):
            joined = without
    return (joined if _gains(joined, alone, folds, BROWSING_ERRORS) else alone).settings


def _gains(richer: Outcome, simpler: Outcome, folds: list[Fold], standard_errors: float) -> bool:
    """A paired test. A customer's purchases in different folds are not independent, so they count as one."""
    customers = np.concatenate([fold.holdout.customers for fold in folds])
    gains = np.bincount(customers, simpler.percentiles - richer.percentiles)[np.unique(customers)]
    return bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))


def _ever_finer(*axes: Callable[[Settings, float], Settings]) -> Iterator[Move]:
    """A step down and a step up along each axis in turn, then again with shorter steps."""
    for turn in count() if axes else ():
        for axis in axes:
            yield partial(_both_ways, axis, 0.7**turn)


def _both_ways(
    axis: Callable[[Settings, float], Settings], step: float, settings: Settings
) -> list[Settings]:
    return [axis(settings, -step), axis(settings, step)]


def _scaled(value: float, factor: float, limits: tuple[float, float]) -> float:
    return float(np.clip(value * factor, *limits))


def _ridge(settings: Settings, step: float) -> Settings:
    return replace(settings, regularization=_scaled(settings.regularization, 1.5**step, REGULARIZATION))


def _confidence(settings: Settings, step: float) -> Settings:
    return replace(settings, confidence=_scaled(settings.confidence, 3**step, CONFIDENCE))


def _all_weights(settings: Settings, step: float) -> Settings:
    return settings.weighing(
        {s: _scaled(weight, 4**step, SIGNAL_WEIGHT) for s, weight in settings.signals.items()}
    )


def _one_weight(signal: Signal, settings: Settings) -> list[Settings]:
    weights = settings.signals
    return [
        settings.weighing(weights | {signal: _scaled(weights[signal], by, SIGNAL_WEIGHT)}) for by in (0, 3)
    ]
