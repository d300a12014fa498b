"""The loss and its exact alternating minimiser, dense and slow, so that the maths can be read."""

import numpy as np
from scipy.sparse import csr_array

from shared.factorization import Solution


def random_matrix(rows, columns, density, seed=0):
    return csr_array(np.random.default_rng(seed).random((rows, columns)) < density, dtype=np.float32)


def terms(blocks):
    """All blocks side by side: the zeros and ones, the weight of each, and each column's ridge."""
    ones = [block.cells.by_row.toarray().astype(float) for block in blocks]
    weights = [
        np.where(x, block.alpha, 1.0) * block.weight * block.cells.rows[:, None]
        for x, block in zip(ones, blocks, strict=True)
    ]
    ridges = [np.broadcast_to(block.regularization, block.cells.shape[1]) for block in blocks]
    return np.hstack(ones), np.hstack(weights), np.concatenate(ridges)


def loss(blocks, solution, regularization, prior=0.0):
    x, weights, ridges = terms(blocks)
    p, q = solution.rows.astype(float), np.vstack(solution.columns).astype(float)
    error = (weights * (x - p @ q.T) ** 2).sum()
    return error + (regularization * ((p - prior) ** 2).sum(1)).sum() + (ridges * (q**2).sum(1)).sum()


def best_rows(x, weights, fixed, ridges, prior=0.0):
    """Each row's weighted ridge regression on the fixed side."""
    ridges = np.broadcast_to(ridges, len(x))[:, None]
    left = (fixed.T * weights[:, None]) @ fixed + ridges[..., None] * np.eye(fixed.shape[1])
    right = (weights * x) @ fixed + ridges * prior
    return np.linalg.solve(left, right[..., None])[..., 0]


def alternate(blocks, start, regularization, iterations, prior=0.0):
    x, weights, ridges = terms(blocks)
    p, q = start.rows, np.vstack(start.columns).astype(float)
    for _ in range(iterations):
        p = best_rows(x, weights, q, regularization, prior)
        q = best_rows(x.T, weights.T, p, ridges)
    return Solution(p, tuple(np.split(q, np.cumsum([block.cells.shape[1] for block in blocks])[:-1])))
