"""Weighing the parts of a score on hidden purchases, and folding them into two factor matrices."""

from collections.abc import Sequence

import numpy as np

from shared.arrays import Factors, Floats
from shared.recipe.settings import BLEND, BLEND_WEIGHT
from shared.recipe.views import View

SHARPNESS = 30.0
STUBBORNNESS = 3.0
NEWTON_STEPS = 6
SAMPLE = 8192


def learn(gaps: Floats, counted: Floats, parts: Sequence[str]) -> Floats:
    """The weights of `parts` that minimise a sampled softmax loss.

    `gaps[p, u, j]` is how far part p puts rival j above the item hidden from u.
    """
    prior = np.array([BLEND[part] for part in parts])
    flat = gaps.reshape(len(parts), -1)

    def odds(weights: Floats) -> Floats:
        scores = (weights.astype(np.float32) @ flat).reshape(counted.shape)
        return SHARPNESS * counted * np.exp(np.clip(scores, -30, 30))

    def loss(weights: Floats, rivals: Floats) -> float:
        return float(
            np.log1p(rivals.sum(axis=1)).sum(dtype=np.float64)
            + STUBBORNNESS / 2 * ((weights - prior) ** 2).sum()
        )

    weights, rivals = prior, odds(prior)
    for _ in range(NEWTON_STEPS):
        weighted = gaps * (rivals / (1 + rivals.sum(axis=1, keepdims=True)))
        pulls = weighted.sum(axis=2).astype(np.float64)
        curvature = (
            weighted.reshape(flat.shape) @ flat.T - pulls @ pulls.T + STUBBORNNESS * np.eye(len(parts))
        )
        step = np.linalg.solve(curvature, pulls.sum(axis=1) + STUBBORNNESS * (weights - prior))
        before = loss(weights, rivals)
        for length in (1, 0.3, 0.1, 0.01):
            moved = np.clip(weights - length * step, *BLEND_WEIGHT)
            if loss(moved, after := odds(moved)) < before:
                weights, rivals = moved, after
                break
    return weights


def weigh(views: Sequence[View], blend: Sequence[float]) -> tuple[Factors, Factors]:
    weights = dict(zip(BLEND, map(np.float32, blend), strict=True))
    items = [sum(weights[part] * rows for part, rows in view.items.items()) for view in views]
    return np.hstack([view.customers for view in views]), np.hstack(items)


def compress(customers: Factors, items: Factors, factors: int) -> tuple[Factors, Factors]:
    """The best product of rank `factors`."""
    left, right = (rows[:: len(rows) // SAMPLE + 1] for rows in (customers, items))
    (left_root, left_back), (right_root, right_back) = _roots(left), _roots(right)
    u, values, vt = np.linalg.svd(left_root.T @ right_root, full_matrices=False)
    scale = np.sqrt(values[:factors])
    return (
        customers @ (left_back @ u[:, :factors] * scale).astype(np.float32),
        items @ (right_back @ vt[:factors].T * scale).astype(np.float32),
    )


def _roots(rows: Factors) -> tuple[Floats, Floats]:
    values, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
    roots = np.sqrt(np.maximum(values, 1e-6 * values[-1] + 1e-12))
    return axes * roots, axes / roots
