"""One trial of tuning: train without some purchases, and rank them against a sample of other items."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Flags, Floats, Integers
from shared.recipe import blend
from shared.recipe.expansion import Expansion
from shared.recipe.model import one_thread, taste_views
from shared.recipe.ranking import Holdout, hide_one
from shared.recipe.settings import BLEND, Settings
from shared.recipe.views import View, popularity

HIDDEN = 8000
"""How many hidden purchases are enough."""
HIDDEN_SHARE = 1 / 8
MOST_FOLDS = 4
RIVALS = 48
GROUP = 8
"""This many customers share their rivals, so that scoring them is a matrix product."""


@dataclass(frozen=True)
class Fold:
    holdout: Holdout
    rivals: Integers
    """For each group of test customers, a sample of items."""
    unbought: Flags
    """Test customers by rivals."""

    def gaps(self, customers: Factors, items: Factors) -> Floats:
        """Test customers by rivals: how far the rival scores above the hidden item."""
        count = len(self.holdout.items)
        rows = customers[np.resize(self.holdout.customers, (len(self.rivals), GROUP))]
        scores = (rows @ items[self.rivals].transpose(0, 2, 1)).reshape(-1, RIVALS)[:count]
        hidden = np.einsum("ij,ij->i", customers[self.holdout.customers], items[self.holdout.items])
        gaps: Floats = scores - hidden[:, None]
        return gaps


@dataclass(frozen=True)
class Outcome:
    settings: Settings
    """With the blend that the trial learnt."""
    percentiles: Floats

    @property
    def mpr(self) -> float:
        return float(self.percentiles.mean())


def make_folds(purchases: csr_array, seed: int) -> list[Fold]:
    rng = np.random.default_rng(seed)
    most = min(HIDDEN, int(purchases.nnz * HIDDEN_SHARE) + 1, np.count_nonzero(np.diff(purchases.indptr)))
    folds = []
    for _ in range(min(round(HIDDEN / most), MOST_FOLDS)):
        holdout = hide_one(purchases, most=most, seed=int(rng.integers(2**63)), least=1)
        rivals = rng.integers(purchases.shape[1], size=(-(-most // GROUP), RIVALS))
        each = np.repeat(rivals, GROUP, axis=0)[:most]
        bought = purchases[np.repeat(holdout.customers, RIVALS), each.ravel()]
        folds.append(Fold(holdout, rivals, bought.reshape(each.shape) == 0))
    return folds


def run_trial(method: Expansion, folds: list[Fold], settings: Settings) -> Outcome:
    with one_thread():
        by_fold = []
        for fold in folds:
            training = fold.holdout.training
            factors = method.embed(training, settings, fold.holdout.kept)
            if method.plain:
                views = [View(factors[0], {"": factors[1]})]
            else:
                views = popularity(training) + taste_views(method, training, settings, *factors)
            by_fold.append(
                [fold.gaps(view.customers, rows) for view in views for rows in view.items.values()]
            )
        gaps = np.concatenate(by_fold, axis=1)
        unbought = np.concatenate([fold.unbought for fold in folds])
        counted = (unbought / np.maximum(unbought.sum(axis=1, keepdims=True), 1)).astype(np.float32)

        weights: Floats = np.ones(1)
        if not method.plain:
            parts = [part for view in views for part in view.items]
            weights = blend.learn(gaps, counted, parts)
            settings = replace(
                settings, blend=tuple((BLEND | dict(zip(parts, weights.tolist(), strict=True))).values())
            )
        ahead = (np.sign(np.tensordot(weights.astype(np.float32), gaps, 1)) + 1) / 2
        return Outcome(settings, (ahead * counted).sum(axis=1))
