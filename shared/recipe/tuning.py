"""Choosing settings on hidden purchases: first for the store alone, then with browsing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, cycle

import numpy as np
from scipy.sparse import csr_array

from shared.recipe.expansion import Expansion
from shared.recipe.options import Preset, Signal
from shared.recipe.settings import CONFIDENCE, REGULARIZATION, SIGNAL_WEIGHT, Settings
from shared.recipe.trial import Outcome, make_folds, run_trial
from shared.spread import Spread

FIRST_WEIGHT = 0.5
STANDARD_ERRORS = 2.0

Move = Callable[[Settings, float], Settings]


def tune(method: Expansion, purchases: csr_array, reach: Callable[[float], None], spread: Spread) -> Settings:
    trials = method.options.trials
    if not purchases.nnz or not trials:
        return Settings()
    trial = partial(run_trial, method, make_folds(purchases, method.seed))

    def search(start: Settings, moves: Sequence[Move], stage: int) -> Outcome:
        (best,), done = spread(trial, [start]), 1
        for turn, move in zip(count(), cycle(moves)):
            reach((stage + done / trials) / 2)
            if done == trials:
                break
            step = 0.7 ** (turn // len(moves))
            batch = [move(best.settings, -step), move(best.settings, step)][: trials - done]
            best = min([best, *spread(trial, batch)], key=lambda outcome: outcome.mpr)
            done += len(batch)
        return best

    if method.options.preset == Preset.PAPER:
        return search(
            Settings().weighing(dict.fromkeys(method.terms, 1.0)), [_ridge, _confidence], 1
        ).settings
    alone = search(Settings(), [_ridge, _confidence], 0)
    if not method.terms:
        return alone.settings
    start = alone.settings.weighing(dict.fromkeys(method.terms, FIRST_WEIGHT / len(method.terms)))
    joined = search(start, [*(partial(_weight, signal) for signal in method.terms), _ridge], 1)
    gains = alone.percentiles - joined.percentiles
    sure = gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return joined.settings if sure else alone.settings


def _ridge(settings: Settings, step: float) -> Settings:
    return replace(
        settings, regularization=float(np.clip(settings.regularization * 1.5**step, *REGULARIZATION))
    )


def _confidence(settings: Settings, step: float) -> Settings:
    return replace(settings, confidence=float(np.clip(settings.confidence * 3**step, *CONFIDENCE)))


def _weight(signal: Signal, settings: Settings, step: float) -> Settings:
    weight = float(np.clip(settings.signals[signal] * 4**step, *SIGNAL_WEIGHT))
    return settings.weighing(settings.signals | {signal: weight})
