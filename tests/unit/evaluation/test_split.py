import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from shared.arrays import NO_TIME
from shared.errors import InputError
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.evaluation.split import split, split_by_date
from store_agent.orders.history import Purchases
from tests.unit.evaluation.shop import dated_shop, orders_from, orders_of, shop

RANDOM = EvaluationOptions(Hide.RANDOM)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)), st.integers(0, 9))
def test_every_purchase_is_either_visible_or_hidden(dense, seed):
    dense = dense[:, dense.any(axis=0)]
    assume(dense.sum(axis=1).max() >= 2)
    test = split(orders_of(dense), EvaluationOptions(Hide.RANDOM, seed=seed))
    visible, questions = test.visible, test.questions
    whole = visible.purchases.toarray()
    assert (questions.owned.toarray() == whole[questions.customers]).all()
    whole[questions.customers, questions.items] += 1
    assert (whole == dense).all()
    assert list(questions.customers[questions.history > 0]) == list(np.flatnonzero(dense.sum(axis=1) >= 2))
    assert list(visible.first_times) == list(1000 + visible.purchases.indices)
    assert list(visible.last_times) == list(6000 + visible.purchases.indices)
    assert visible.referrals.counts.nnz == 0


@given(
    st.lists(st.tuples(st.integers(-1, 5), st.integers(0, 5), st.integers(0, 30)), min_size=1), st.booleans()
)
def test_a_cut_by_date_shows_every_earlier_line_and_tests_every_later_purchase(lines, repeats):
    orders = orders_from(Purchases.of(*np.transpose(lines)), (6, 6))
    test = split_by_date(orders, EvaluationOptions(), repeats=repeats)
    cut = sorted(time for _, _, time in lines)[int(0.9 * len(lines))]
    earlier = {(who, what) for who, what, time in lines if time < cut and who >= 0}
    later = {(who, what) for who, what, time in lines if time >= cut and who in dict(earlier)}
    wanted = later if repeats else later - earlier
    assert bool(test) == bool(wanted)
    if test:
        people = orders.customer_ids.searchsorted(test.visible.customer_ids)
        skus = orders.item_ids.searchsorted(test.visible.item_ids)
        (rows, columns), (asked, hidden) = test.visible.purchases.nonzero(), test.hidden.nonzero()
        assert set(zip(people[rows], skus[columns], strict=True)) == earlier and set(people) == set(
            dict(earlier)
        )
        assert set(zip(people[test.questions.customers[asked]], skus[hidden], strict=True)) == wanted
        assert test.cut == cut > test.visible.lines.time.max()


def test_orders_are_cut_by_date_by_default_if_they_have_times():
    orders = dated_shop(100)
    assert split(orders, EvaluationOptions()).cut and not split(orders, RANDOM).cut
    for time in (NO_TIME, 5):
        untimed = orders_from(Purchases.of(orders.lines.customer, orders.lines.item, time), (100, 120))
        assert split(untimed, EvaluationOptions()).cut is None


def test_the_numbers_of_test_and_cold_customers_are_limited():
    orders = shop()
    singles = np.count_nonzero(np.diff(orders.purchases.indptr) == 1)
    few = split(orders, EvaluationOptions(Hide.RANDOM, test_customers=40)).questions.history
    assert (np.count_nonzero(few), np.count_nonzero(few == 0)) == (40, 10)
    assert np.count_nonzero(split(orders, RANDOM).questions.history == 0) == singles // 2


def test_the_seed_decides_what_is_hidden():
    first, again, other = (
        list(split(shop(), EvaluationOptions(Hide.RANDOM, seed=s)).questions.items) for s in (1, 1, 2)
    )
    assert first == again != other


def test_orders_with_nothing_to_test_are_refused():
    with pytest.raises(InputError, match="No customer has two different items, so"):
        split(orders_of(np.eye(5)), EvaluationOptions())
    untimed = orders_from(Purchases.of([0, 0, 1, 1], [0, 1, 0, 1]), (2, 2))
    with pytest.raises(InputError, match="an order time"):
        split(untimed, EvaluationOptions(hold_out=Hide.LATEST))


@pytest.mark.parametrize(
    "bad", [{"k": 0}, {"k": 101}, {"seed": -1}, {"test_customers": 0}, {"test_customers": 10**6}]
)
def test_options_out_of_range_name_their_flag(bad):
    with pytest.raises(InputError, match=f"--{next(iter(bad)).replace('_', '-')} must"):
        EvaluationOptions(**bad)
