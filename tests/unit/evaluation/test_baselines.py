"""One contract for all six baselines, then each formula against a dense version of it."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import csr_array
from scipy.stats import rankdata

from store_agent.evaluation import ratings
from store_agent.evaluation.baselines import BASELINES, Baseline, popularity
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.evaluation.ranks import DotProducts, rank
from store_agent.evaluation.split import split
from tests.unit.evaluation.shop import shop

every_baseline = pytest.mark.parametrize("baseline", BASELINES.values(), ids=BASELINES)
TEST = split(shop(basket=4), EvaluationOptions(Hide.RANDOM))
PURCHASES = TEST.visible.purchases
DENSE = PURCHASES.toarray().astype(float)


def scores(baseline, value, purchases=PURCHASES, some=...):
    scorer, customers = baseline.train(purchases, value, 0), np.arange(purchases.shape[0])[some]
    if isinstance(scorer, DotProducts):
        return scorer.customer_factors[customers] @ scorer.item_factors.T
    return scorer(customers)


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


@every_baseline
@pytest.mark.filterwarnings("error")
@settings(max_examples=settings().max_examples // 3)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=7)))
def test_any_shop_gets_finite_scores(baseline, dense):
    assume(dense.any())
    purchases = csr_array(dense.astype(np.float32))
    found = scores(baseline, baseline.tune(purchases, 0), purchases)
    assert found.shape == dense.shape and found.dtype == np.float32 and np.isfinite(found).all()
    assert (purchases.toarray() == dense).all()


@every_baseline
def test_scores_repeat_and_do_not_depend_on_the_batch(baseline):
    value, some = baseline.values[-1], np.array([3, 77, 401])
    assert np.allclose(scores(baseline, value, some=some), scores(baseline, value)[some], atol=1e-5)


@every_baseline
def test_a_cold_customer_gets_popular_items(baseline):
    cold = TEST.questions.customers[TEST.questions.history == 0][0]
    row = scores(baseline, baseline.values[0])[cold]
    assert np.corrcoef(rankdata(row), rankdata(DENSE.sum(axis=0)))[0, 1] > 0.9


@every_baseline
def test_once_tuned_it_finds_planted_tastes(baseline):
    mpr = rank(baseline.train(PURCHASES, baseline.tune(PURCHASES, 0), 0), TEST.questions).percentiles.mean()
    assert 0.28 < mpr < 0.36 if baseline.build is popularity else mpr < 0.25


def test_tuning_takes_the_value_that_validates_best():
    def signed(purchases, sign, rng):
        return lambda customers: np.tile(sign * purchases.sum(axis=0), (len(customers), 1))

    assert Baseline(signed, "sign", (-1, 1, -2)).tune(PURCHASES, 0) == 1


def test_user_neighbours_sum_the_nearest_cosines():
    dense = np.array([[1, 1, 0, 0, 0], [1, 1, 1, 0, 0], [1, 0, 0, 1, 0], [1, 0, 0, 1, 1]])
    found = scores(BASELINES["user_neighbours"], 2, csr_array(dense.astype(np.float32)))
    assert np.allclose(found[0], 2 / 6**0.5 * dense[1] + 1 / 2 * dense[2], atol=1e-5)


def test_item_neighbours_sum_the_cosines():
    cosines = unit(DENSE.T) @ unit(DENSE.T).T
    assert np.allclose(scores(BASELINES["item_neighbours"], 0.5), DENSE @ cosines, atol=1e-4)


def test_the_svd_is_as_close_as_the_exact_one():
    least = np.linalg.norm(np.linalg.svd(DENSE, compute_uv=False)[16:])
    assert np.linalg.norm(DENSE - scores(BASELINES["svd"], 16)) == pytest.approx(least, rel=0.005)


def test_clusters_score_by_the_centroid():
    dense = np.repeat([[1, 1, 0, 0], [0, 0, 1, 1]], 10, axis=0)
    found = scores(BASELINES["user_clusters"], 16, csr_array(dense.astype(np.float32)))
    assert np.allclose(found, unit(dense), atol=1e-5)


def test_the_mixture_gives_calibrated_probabilities():
    found = scores(BASELINES["mixture"], 4)
    assert found.min() > 0 and found.max() < 1
    assert np.allclose(found.mean(axis=0), DENSE.mean(axis=0), atol=0.03)


def test_the_neighbours_predict_ratings_by_their_formulas():
    rng = np.random.default_rng(0)
    stars = rng.integers(0, 6, (12, 8)).astype(float)
    given = rng.random(stars.shape) < 0.7
    given[0, 0] = False
    matrix, pair = csr_array((stars[given], given.nonzero())), (np.array([0]), np.array([0]))
    centred = (stars - stars.mean(axis=1, where=given, keepdims=True)) * given

    others = np.flatnonzero(given[:, 0])
    weights = [np.prod(unit(centred[[0, v]] * (given[0] & given[v])), axis=0).sum() for v in others]
    expected = stars[0, given[0]].mean() + weights @ centred[others, 0] / np.abs(weights).sum()
    assert ratings.user_neighbours(matrix, *pair) == pytest.approx([expected])
    cosines = unit((stars * given).T)[given[0]] @ unit((stars * given).T)[0]
    assert ratings.item_neighbours(matrix, *pair) == pytest.approx(
        [np.average(stars[0, given[0]], weights=cosines)]
    )
