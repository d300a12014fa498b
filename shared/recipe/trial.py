"""One trial of tuning: train without some purchases, and rank them against a sample of other items."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Floats, Integers
from shared.factorization.native.threads import one_blas_thread
from shared.recipe import blend
from shared.recipe.holdout import Holdout, hide_one
from shared.recipe.hyperparameters import BLEND, Settings
from shared.recipe.model import Recipe
from shared.recipe.score_features import View

HIDDEN = 8000
"""So many hidden purchases are enough. A small store reaches them by several folds, if at all."""
MAX_FOLDS = 6
HIDDEN_SHARE = 1 / 8
"""A fold hides no more of the purchases, so that its model is much like the final one."""
RIVALS = 48
GROUP = 8
"""So many customers share their rivals, which makes scoring them a matrix product."""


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
