"""Choosing settings on hidden purchases: first for the store alone, then with browsing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Floats, Integers
from shared.factorization.native.threads import one_blas_thread
from shared.parallel.map import ParallelMap
from shared.recipe import blend
from shared.recipe.holdout import Holdout, hide_one
from shared.recipe.hyperparameters import BLEND, CONFIDENCE, REGULARIZATION, SIGNAL_WEIGHT, Settings
from shared.recipe.model import Recipe
from shared.recipe.options import Signal
from shared.recipe.score_features import View

HIDDEN = 8000
"""So many hidden purchases are enough. A small store reaches them by several folds, if at all."""
MAX_FOLDS = 6
HIDDEN_SHARE = 1 / 8
"""A fold hides no more of the purchases, so that its model is much like the final one."""
RIVALS = 48
GROUP = 8
"""So many customers share their rivals, which makes scoring them a matrix product."""
FIRST_WEIGHT, FULL_TERMS = 0.5, 10
"""Where the search for browsing's weight starts. With fewer terms for each customer, it starts lower."""
BROWSING_ERRORS = 2.0
"""By how many standard errors browsing as a whole, and each signal among others, must gain to be used."""
STEP_ERRORS = 1.0
"""The same for a step of the search. Otherwise noise walks a small store's settings across a plateau."""
MIN_JUDGES = 50
"""With fewer test customers, a standard error is itself too uncertain to show a gain."""
STEPS = (1.0, 0.5, 0.25, 0.125)

Axis = Callable[[Settings, float], Settings]
"""Moves some settings up or down by a number of steps."""


@dataclass(frozen=True)
class Fold:
    """Some hidden purchases, and the items that they are ranked against."""

    holdout: Holdout
    rivals: Integers
    """A sample of items for each group of test customers."""
    votes: Floats
    """Test customers by rivals: equal shares of one, and zero for a rival that the customer bought."""

    def gaps(self, view: View) -> list[Floats]:
        """For each part, test customers by rivals: how far the rival scores above the hidden item."""
        customers, hidden = self.holdout.customers, self.holdout.items
        groups = view.customers[np.resize(customers, (len(self.rivals), GROUP))]
        theirs = groups @ view.items[self.rivals].transpose(0, 2, 1)
        own = np.einsum("ij,ij->i", view.customers[customers], view.items[hidden])
        return [
            (theirs * scale[self.rivals][:, None]).reshape(-1, RIVALS)[: len(own)]
            - (own * scale[hidden])[:, None]
            for scale in view.parts.values()
        ]


@dataclass(frozen=True)
class Trial:
    """How well one choice of settings ranked the hidden purchases."""

    settings: Settings
    """With the blend that the trial learnt."""
    percentiles: Floats
    """Of each hidden purchase."""

    @property
    def mpr(self) -> float:
        """The mean percentile rank. Lower is better."""
        return float(self.percentiles.mean())


def make_folds(purchases: csr_array, seed: int) -> list[Fold]:
    """The folds that all trials share. There are none if no item has two buyers."""
    rng = np.random.default_rng(seed)
    most = min(HIDDEN, int(purchases.nnz * HIDDEN_SHARE), int(np.diff(purchases.indptr).astype(bool).sum()))
    folds = []
    for _ in range(min(round(HIDDEN / most), MAX_FOLDS) if most else 0):
        holdout = hide_one(purchases, most=most, seed=int(rng.integers(2**63)), least=1)
        # An item left without buyers must have been hidden. Counting it would teach that the unsold sells.
        sold = holdout.training.sum(axis=0) > 0
        fair = sold[holdout.items]
        if not fair.any():
            continue
        holdout = replace(holdout, customers=holdout.customers[fair], items=holdout.items[fair])
        count = len(holdout.items)
        rivals = rng.choice(np.flatnonzero(sold), (-(-count // GROUP), RIVALS))
        pairs = np.repeat(holdout.customers, RIVALS), np.repeat(rivals, GROUP, axis=0)[:count].ravel()
        unbought = 1 - purchases[pairs].reshape(count, RIVALS)
        folds.append(Fold(holdout, rivals, unbought / np.maximum(unbought.sum(axis=1, keepdims=True), 1)))
    return folds


def run_trial(recipe: Recipe, folds: list[Fold], settings: Settings) -> Trial:
    """Fit every fold with these settings, learn the blend, and rank the hidden purchases."""
    with one_blas_thread():
        measured = [_measure(recipe, fold, settings) for fold in folds]
        parts = list(measured[0])
        gaps = np.concatenate([list(by_part.values()) for by_part in measured], axis=1)
        votes = np.concatenate([fold.votes for fold in folds])
        if not recipe.plan.blends:
            scores = gaps[0]
        else:
            # Each half of the customers is judged by the weights that the other half taught. Otherwise the
            # extra parts that browsing brings would seem to gain even from noise.
            odd = np.concatenate([fold.holdout.customers for fold in folds]) % 2 == 1
            taught = np.array(
                [blend.learn(gaps.compress(half, 1), votes[half], parts) for half in (odd, ~odd)]
            )
            by_odd, by_even = np.tensordot(taught.astype(np.float32), gaps, 1)
            scores = np.where(odd[:, None], by_even, by_odd)
            learnt = BLEND | dict(zip(parts, taught.mean(axis=0).tolist(), strict=True))
            settings = replace(settings, blend=tuple(learnt.values()))
    return Trial(settings, ((np.sign(scores) + 1) / 2 * votes).sum(axis=1))


def _measure(recipe: Recipe, fold: Fold, settings: Settings) -> dict[str, Floats]:
    biases, views = recipe.views(fold.holdout.training, settings, fold.holdout.kept)
    return {
        part: gaps for view in biases + views for part, gaps in zip(view.parts, fold.gaps(view), strict=True)
    }


def tune(
    recipe: Recipe, purchases: csr_array, reach: Callable[[float], None], parallel_map: ParallelMap
) -> Settings:
    """The best settings that a fixed number of trials finds. `reach` is told the fraction that is done."""
    plan = recipe.plan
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
        return search(Settings().weighing(dict.fromkeys(recipe.terms, 1.0)), axes, 1).settings

    alone = search(Settings(), axes, 0)
    if not recipe.terms:
        return alone.settings
    sizes = {signal: cells.by_row.nnz**0.5 for signal, cells in recipe.terms.items()}
    terms_each = sum(cells.by_row.nnz / cells.rows.sum() for cells in recipe.terms.values())
    first = FIRST_WEIGHT * min(1.0, float(terms_each / FULL_TERMS) ** 0.5)
    weights = {signal: first * size / sum(sizes.values()) for signal, size in sizes.items()}
    joined = search(alone.settings.weighing(weights), (_weights, *axes) if plan.weighs_signals else axes, 1)
    for signal in sorted(sizes, key=sizes.__getitem__) if len(sizes) > 1 else ():
        without, heavier = parallel_map(trial, [_scale(joined.settings, [signal], by) for by in (0, 3)])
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
    numbers = settings.confidence, settings.regularization, *settings.signal_weights
    return [round(number, 7) for number in numbers]


def _scaled(value: float, factor: float, limits: tuple[float, float]) -> float:
    return float(np.clip(value * factor, *limits))


def _ridge(settings: Settings, steps: float) -> Settings:
    return replace(settings, regularization=_scaled(settings.regularization, 1.5**steps, REGULARIZATION))


def _confidence(settings: Settings, steps: float) -> Settings:
    return replace(settings, confidence=_scaled(settings.confidence, 3**steps, CONFIDENCE))


def _weights(settings: Settings, steps: float) -> Settings:
    return _scale(settings, settings.signals, 3.5**steps)


def _scale(settings: Settings, signals: Iterable[Signal], factor: float) -> Settings:
    weights = settings.signals
    return settings.weighing(weights | {s: _scaled(weights[s], factor, SIGNAL_WEIGHT) for s in signals})
