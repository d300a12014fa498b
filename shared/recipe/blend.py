"""Weighing the parts of a score on hidden purchases, and compressing them into two factor matrices."""

from collections.abc import Callable, Sequence

import numpy as np

from shared.arrays import Factors, Floats
from shared.recipe.hyperparameters import BLEND, BLEND_WEIGHT
from shared.recipe.score_features import View

SHARPNESS = 5.0
"""Near zero the loss cares for all ranks alike, as MPR does; at the catalog's size, mostly for the top."""
PRIOR_PRECISION = 3.0
"""Keeps the weights near those of `BLEND` when only a handful of purchases are hidden."""
NEWTON_STEPS = 6
SAMPLE = 8192
SLICE = 1024


def learn(gaps: Floats, votes: Floats, parts: Sequence[str]) -> Floats:
    """The weights w of `parts`, by Newton's method on a convex loss, the sampled softmax

        sum_u log(1 + SHARPNESS sum_j votes[u, j] exp(w . gaps[:, u, j])) + PRIOR_PRECISION |w - w0|^2 / 2.

    `gaps[p, u, j]` is how far part p puts rival j above the item hidden from customer u.
    """
    prior = np.array([BLEND[part] for part in parts])
    flat = gaps.reshape(len(parts), -1)

    def assess(weights: Floats) -> tuple[float, Floats]:
        """The loss, and each rival's share of its softmax."""
        scores = (weights.astype(np.float32) @ flat).reshape(votes.shape)
        odds = SHARPNESS * votes * np.exp(np.clip(scores, -30, 30))
        totals = 1 + odds.sum(axis=1, keepdims=True)
        penalty = PRIOR_PRECISION * ((weights - prior) ** 2).sum() / 2
        return np.log(totals).sum(dtype=np.float64) + penalty, odds / totals

    weights, (loss, shares) = prior, assess(prior)
    for _ in range(NEWTON_STEPS):
        weighted = gaps * shares
        pulls = weighted.sum(axis=2, dtype=np.float64)
        slope = pulls.sum(axis=1) + PRIOR_PRECISION * (weights - prior)
        curvature = weighted.reshape(flat.shape) @ flat.T - pulls @ pulls.T
        step = np.linalg.solve(curvature + PRIOR_PRECISION * np.eye(len(parts)), slope)
        for length in (1, 0.3, 0.1, 0.01):
            moved = np.clip(weights - length * step, *BLEND_WEIGHT)
            if (assessed := assess(moved))[0] < loss:
                weights, (loss, shares) = moved, assessed
                break
    return weights


def item_scales(view: View, blend: Sequence[float]) -> Factors:
    """The weighted sum of a view's parts, as a column."""
    weights = dict(zip(BLEND, blend, strict=True))
    scales: Factors = np.sum([weights[part] * scale for part, scale in view.parts.items()], axis=0)[:, None]
    return scales


def compress(views: Sequence[View], blend: Sequence[float], factors: int) -> tuple[Factors, Factors]:
    """Two matrices, at most `factors` wide, whose product is nearest to the weighted sum of the views.

    Side by side the views are L and R, and the scores L R'. If L'L = A A' and R'R = B B', then the
    singular values of the scores are those of the small matrix A'B. A sample of rows gives A and B.
    """
    scales = [item_scales(view, blend) for view in views]

    # Only a slice of L or R exists at a time: whole, they would double the memory of a job.
    def customers(rows: slice) -> Factors:
        return np.hstack([view.customers[rows] for view in views])

    def items(rows: slice) -> Factors:
        return np.hstack([view.items[rows] * scale[rows] for view, scale in zip(views, scales, strict=True)])

    height, width = len(views[0].customers), len(views[0].items)
    (left, from_left), (right, from_right) = _root(customers, height), _root(items, width)
    u, values, vt = np.linalg.svd(left.T @ right, full_matrices=False)
    roots = np.sqrt(values[:factors])
    return (
        _times(customers, height, from_left @ u[:, :factors] * roots),
        _times(items, width, from_right @ vt[:factors].T * roots),
    )


def _root(side: Callable[[slice], Factors], count: int) -> tuple[Floats, Floats]:
    """A, and the inverse of A'."""
    rows = side(slice(0, count, count // SAMPLE + 1))
    values, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
    roots = np.sqrt(np.maximum(values, 1e-6 * values[-1] + 1e-12))
    return axes * roots, axes / roots


def _times(side: Callable[[slice], Factors], count: int, matrix: Floats) -> Factors:
    single = matrix.astype(np.float32)
    return np.vstack([side(slice(first, first + SLICE)) @ single for first in range(0, count, SLICE)])
