import numpy as np
from scipy.special import softmax

from shared.recipe import blend
from shared.recipe.hyperparameters import BLEND
from shared.recipe.rows import summed
from shared.recipe.score_features import View
from tests.unit.recipe.shops import matrix

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def test_learning_finds_the_part_that_predicts_and_drops_the_one_that_does_not(monkeypatch):
    monkeypatch.setattr(blend, "SHARPNESS", 30.0)  # The number of rivals, which makes the softmax exact.
    useful, useless = normal(3000, 31), normal(3000, 31)
    chosen = (softmax(useful, axis=1).cumsum(axis=1) > RNG.random((3000, 1))).argmax(axis=1)
    hidden = np.arange(31) == chosen[:, None]
    gaps = np.array([part[~hidden].reshape(3000, 30) - part[hidden][:, None] for part in (useful, useless)])
    weights = blend.learn(gaps, np.full((3000, 30), 1 / 30, np.float32), ["browsing by buyers", "fine"])
    assert np.allclose(weights, [1, 0], atol=0.1)


def test_compressing_gives_the_truncated_svd_of_the_weighted_sum():
    scale = RNG.random(20, np.float32)
    views = [View(normal(30, 4), normal(20, 4), {part: scale}) for part in ("fine", "broad")]
    scores = sum(BLEND[part] * v.customers @ v.items.T * scale for v in views for part in v.parts)
    u, values, vt = np.linalg.svd(scores)
    for factors in (3, 8):
        customers, items = blend.compress(views, tuple(BLEND.values()), factors)
        assert np.allclose(customers @ items.T, u[:, :factors] * values[:factors] @ vt[:factors], atol=1e-3)


def test_summed_is_the_matrix_product():
    cells, rows = matrix(RNG.random((3000, 90)) < RNG.random((3000, 1)) ** 3), normal(90, 7)
    assert np.allclose(summed(cells, rows), cells @ rows, atol=1e-4)
