from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from shared.arrays import NO_TIME
from shared.errors import InputError
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.evaluation.split import split
from tests.unit.evaluation.shop import orders_of, shop


@given(
    arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)), st.sampled_from(Hide), st.integers(0, 9)
)
def test_every_purchase_is_either_visible_or_hidden(dense, hold_out, seed):
    assume(dense.sum(axis=1).max() >= 2)
    test = split(orders_of(dense), EvaluationOptions(hold_out=hold_out, seed=seed))
    visible, questions = test.visible, test.questions
    whole = visible.purchases.toarray()
    assert (questions.owned.toarray() == whole[questions.customers]).all()
    whole[questions.customers, questions.items] += 1
    assert (whole == dense).all()
    assert list(questions.customers[questions.history > 0]) == list(np.flatnonzero(dense.sum(axis=1) >= 2))
    assert list(visible.first_times) == list(1000 + visible.purchases.indices)
    assert list(visible.last_times) == list(6000 + visible.purchases.indices)
    assert visible.referrals.counts.nnz == 0


def test_latest_hides_the_newest_item_and_skips_customers_without_times():
    orders = orders_of([[1, 1, 1, 0], [1, 1, 0, 0], [0, 1, 0, 1]])
    orders = replace(orders, first_times=np.array([5, 9, 7, NO_TIME, NO_TIME, 3, NO_TIME]))
    questions = split(orders, EvaluationOptions(hold_out=Hide.LATEST)).questions
    assert (list(questions.customers), list(questions.items)) == ([0, 2], [1, 1])


def test_the_numbers_of_test_and_cold_customers_are_limited():
    orders = shop()
    singles = np.count_nonzero(np.diff(orders.purchases.indptr) == 1)
    few = split(orders, EvaluationOptions(test_customers=40)).questions.history
    assert (np.count_nonzero(few), np.count_nonzero(few == 0)) == (40, 10)
    assert np.count_nonzero(split(orders, EvaluationOptions()).questions.history == 0) == singles // 2


def test_the_seed_decides_what_is_hidden():
    first, again, other = (list(split(shop(), EvaluationOptions(seed=s)).questions.items) for s in (1, 1, 2))
    assert first == again != other


def test_orders_with_nothing_to_test_are_refused():
    with pytest.raises(InputError, match="No customer has two different items, so"):
        split(orders_of(np.eye(5)), EvaluationOptions())
    untimed = replace(orders_of(np.ones((2, 2))), first_times=np.full(4, NO_TIME))
    with pytest.raises(InputError, match="an order time"):
        split(untimed, EvaluationOptions(hold_out=Hide.LATEST))


@pytest.mark.parametrize(
    "bad", [{"k": 0}, {"k": 101}, {"seed": -1}, {"test_customers": 0}, {"test_customers": 10**6}]
)
def test_options_out_of_range_name_their_flag(bad):
    with pytest.raises(InputError, match=f"--{next(iter(bad)).replace('_', '-')} must"):
        EvaluationOptions(**bad)
