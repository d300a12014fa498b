import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.recipe.holdout import NO_ITEM, hide_one, rank_products, rank_scores
from tests.hidden import rank_hidden
from tests.unit.recipe.shops import matrix


def test_a_tie_counts_half_and_purchases_are_no_rivals():
    scores = np.array([[9.0, 5, 5, 7, 1, 5]])
    ranks = rank_scores(scores, matrix([[1, 0, 0, 0, 0, 1]]), np.array([1]))
    assert (ranks.ahead[0], ranks.rivals[0], ranks.percentiles[0]) == (1.5, 3, 0.5)


def test_an_item_without_rivals_ranks_as_chance():
    assert rank_scores(np.array([[1.0, 2]]), matrix([[0, 1]]), np.array([0])).percentiles[0] == 0.5


def test_the_latest_purchase_is_hidden():
    holdout = hide_one(
        matrix([[1, 1, 1], [0, 0, 0], [1, 0, 1]]), most=9, seed=0, times=np.array([1, 8, 3, 7, 2])
    )
    assert (holdout.customers.tolist(), holdout.items.tolist()) == ([0, 2], [1, 0])


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(0, 30), st.integers(1, 3))
def test_hiding_loses_nothing(seed, most, least):
    flags = np.random.default_rng(seed).random((20, 6)) < 0.3
    purchases = matrix(flags)
    holdout = hide_one(purchases, most=most, seed=seed, least=least)
    assert len(holdout.customers) == min(most, (flags.sum(axis=1) >= least).sum())
    assert np.array_equal(holdout.training.indices, purchases.indices[holdout.kept])
    restored = holdout.training.toarray()
    restored[holdout.customers, holdout.items] += 1
    assert np.array_equal(restored, flags)


def test_ranks_agree_with_counting_one_by_one():
    rng = np.random.default_rng(0)
    flags = rng.random((400, 1100)) < 0.3
    customers, items = rng.integers(3, size=(400, 2)) * 1.0, rng.integers(3, size=(1100, 2)) * 1.0
    holdout = hide_one(matrix(flags), most=300, seed=0)
    expected = []
    for customer, item in zip(holdout.customers, holdout.items, strict=True):
        scores = items @ customers[customer]
        expected.append(np.mean((np.sign(scores[~flags[customer]] - scores[item]) + 1) / 2))
    assert np.allclose(rank_hidden(customers, items, holdout).percentiles, expected)


@given(st.integers(0, 999), st.sampled_from([1, 7, 129, 512, 513, 1100]), st.sampled_from([1, 3, 40]))
def test_lists_agree_with_a_full_sort(seed, catalog, k):
    rng = np.random.default_rng(seed)
    rows, items, flags = (
        rng.integers(-9, 9, (5, 2)),
        rng.integers(-9, 9, (catalog, 2)),
        rng.random((5, catalog)) < 0.5,
    )
    scores, asked = np.float32(rows @ items.T), (matrix(flags), flags.argmin(axis=1), k)
    orders = [
        [item for item in np.argsort(-row, kind="stable") if not bought[item]]
        for row, bought in zip(scores, flags, strict=True)
    ]
    expected = [(order + [NO_ITEM] * k)[:k] for order in orders]
    assert (
        rank_scores(scores, *asked).lists.tolist()
        == rank_products(rows, items, *asked).lists.tolist()
        == expected
    )
    assert np.array_equal(scores, rows @ items.T)


def test_rows_without_their_purchases_do_not_reach_the_kernel():
    with pytest.raises(ValueError, match="Each row"):
        rank_scores(np.ones((2, 3)), matrix([[0, 0, 1]]), np.array([0, 0]))
