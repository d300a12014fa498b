"""The Bayesian engine's two parts, against plain NumPy."""

import numpy as np
import pytest

from shared.factorization import Cells
from shared.factorization.bayes import _Posterior
from shared.factorization.native.threads import kernel_threads
from shared.factorization.negative_sampling import draw_graphs, draw_probabilities
from tests.unit.factorization.oracle import random_matrix

LIKED = [Cells(random_matrix(40, width, 0.15)).by_row for width in (30, 20)]


def graphs(count, *, ahead):
    return list(
        draw_graphs(LIKED, [*map(draw_probabilities, LIKED)], count, np.random.default_rng(0), ahead=ahead)
    )


def test_a_graph_holds_every_cell_and_at_most_as_many_draws():
    drawn = graphs(3, ahead=True)
    for (by_customer, by_column), (in_turn, _) in zip(drawn, graphs(3, ahead=False), strict=True):
        signs = by_customer.toarray()
        assert np.array_equal(signs, by_column.toarray().T) and np.array_equal(signs, in_turn.toarray())
        for block, liked in zip(np.hsplit(signs, [30]), LIKED, strict=True):
            assert np.array_equal(block == 1, liked.toarray())
            assert ((block == -1).sum(axis=1) <= liked.sum(axis=1)).all()
            assert (block == -1).sum() > liked.nnz / 2
    assert (drawn[0][0] != drawn[1][0]).nnz


@pytest.mark.parametrize("size", [1, 50])
def test_an_update_is_the_best_one_within_two_conjugate_directions(size):
    rng = np.random.default_rng(1)
    [(graph, _)] = graphs(1, ahead=False)
    own = _Posterior(rng.random(40, np.float32), 4, bias=5, rng=rng)
    other = _Posterior(rng.random(50, np.float32), 4, bias=4, rng=rng)
    for side in own, other:
        side.means[:, :4] *= size
    means, variances, precisions = own.means.astype(float), own.variances.copy(), own.precisions.copy()
    with kernel_threads(1, (1, 100)) as run:
        own.update(graph, other, 1.0, run)

    for u, signs in enumerate(graph.toarray()):
        x, y, blur = means[u], other.means, other.variances
        weights = own.weights[u] * other.weights * abs(signs)
        xi = np.sqrt((y @ x) ** 2 + blur @ (x * x + variances[u]) + y**2 @ variances[u])
        curvatures = weights * np.tanh(xi / 2) / (2 * xi)
        hessian = np.diag(precisions + curvatures @ blur) + (y.T * curvatures) @ y
        variance = own.free / np.diag(hessian)
        residual = weights * signs / 2 @ y - hessian @ x
        plane = np.column_stack([variance * residual, variance * (hessian @ (variance * residual))])
        move = plane @ np.linalg.lstsq(plane.T @ hessian @ plane, plane.T @ residual)[0]
        np.testing.assert_allclose(own.variances[u], variance, rtol=1e-5)
        np.testing.assert_allclose(own.means[u], x + move, atol=1e-4 * size)
