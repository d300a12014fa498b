from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from collator_service.browsing import Timeline
from collator_service.methods import imputation
from collator_service.methods.imputation import NO_ITEM, customer_rows, densify, imputation_function
from shared.arrays import NO_TIME
from shared.errors import InputError
from shared.recipe.options import Imputation

TENT, NOVEL = range(2)
PORTAL, CAMPING, BOOKS, NEWS = range(4)

# Each person's visits in order, with their purchase in a list among them.
STORIES = [
    [CAMPING, PORTAL, [TENT]],
    [PORTAL, [TENT], CAMPING],
    [BOOKS, *[PORTAL] * 10, [TENT]],
    [BOOKS, NEWS, [NOVEL], PORTAL],
    [BOOKS, [NOVEL], NEWS, PORTAL],
    [[NOVEL], PORTAL, NEWS],
    [PORTAL, [TENT], NEWS],
    [CAMPING],
    [],
]
#            all: portal camping books news     last: portal camping books news
# tent            4      2       1     1              4      1       0     0
# novel           3      0       2     3              0      0       2     1
BY_HAND = {
    # Both items pick the portal (the novel on a tie), and the tent has the higher count.
    Imputation.NO_PROB_ALL: [TENT, NO_ITEM, NO_ITEM, NO_ITEM],
    # Tent: 4/7, 2/2, 1/3, 1/4. Novel: 3/7, 0, 2/3, 3/4.
    Imputation.PROBS_ALL: [NO_ITEM, TENT, NO_ITEM, NOVEL],
    Imputation.NO_PROB_LAST: [TENT, NO_ITEM, NOVEL, NO_ITEM],
    # Every share is 1, so each item picks its first host.
    Imputation.PROBS_LAST: [TENT, NO_ITEM, NOVEL, NO_ITEM],
}


def ones(pairs, shape):
    dense = np.zeros(shape, np.float32)
    for pair in pairs:
        dense[pair] = 1
    return csr_array(dense)


def tables(bought, events, shape):
    """From `{(person, item): time}` and `(person, time, term)`, the arguments of `imputation_function`."""
    people, items, terms = shape
    rows, times, columns = np.array(sorted(events), np.int64).reshape(-1, 3).T
    browsing = ones(zip(rows, columns, strict=True), (people, terms))
    when = np.array([bought[pair] for pair in sorted(bought)], np.int64)
    return ones(bought, (people, items)), browsing, Timeline(rows, columns, times), when


def told(stories):
    steps = [(person, time, step) for person, story in enumerate(stories) for time, step in enumerate(story)]
    bought = {(person, step[0]): time for person, time, step in steps if isinstance(step, list)}
    return tables(bought, [step for step in steps if not isinstance(step[2], list)], (len(stories), 2, 4))


@pytest.mark.parametrize("kind", Imputation)
def test_each_function_gives_the_example_worked_by_hand(kind):
    assert imputation_function(kind, *told(STORIES)).tolist() == BY_HAND[kind]


def test_a_shared_host_separates_probs_last_from_no_prob_last():
    # One more reader comes from the portal: the tent's shares fall to 4/5 and 1/1, and its counts stay.
    example = told([*STORIES, [PORTAL, [NOVEL]]])
    assert imputation_function(Imputation.PROBS_LAST, *example).tolist() == [NO_ITEM, TENT, NOVEL, NO_ITEM]
    assert imputation_function(Imputation.NO_PROB_LAST, *example).tolist() == [TENT, NO_ITEM, NOVEL, NO_ITEM]


@pytest.mark.parametrize(("since", "expected"), [(9, TENT), (10, NO_ITEM)])
def test_the_window_holds_ten_events(since, expected):
    example = told([[PORTAL, *[NEWS] * since, [TENT]]])
    assert imputation_function(Imputation.NO_PROB_LAST, *example)[PORTAL] == expected


def test_last_needs_times():
    with pytest.raises(InputError, match="times"):
        imputation_function(Imputation.PROBS_LAST, *told(STORIES)[:2])


def test_densified_purchases_and_customer_rows_by_hand():
    purchases, browsing, *_ = told(STORIES)
    function = np.array(BY_HAND[Imputation.PROBS_ALL])
    densified = densify(purchases, [(browsing, function), (browsing[:, :0], function[:0])])
    assert densified.toarray().T.tolist() == [[1, 1, 1, 0, 0, 0, 1, 1, 0], [0, 0, 0, 1, 1, 1, 1, 0, 0]]
    assert (densified.dtype, densified.indices.dtype) == (np.float32, np.int32)

    rows = customer_rows(purchases, densified, np.array([[8, 0], [0, 8]], np.float32))
    assert rows.dtype == np.float32
    assert rows[6].tolist() == [8, 0]  # The tent that was bought, not the novel that was imputed.
    assert rows[7].tolist() == [8, 0]  # Bought nothing, so the imputed tent.
    assert rows[8].tolist() == [5, 3]  # Nothing at all: the mean of five tents and three novels.


def test_a_row_is_the_mean_of_the_items_bought():
    purchases = ones([(0, 0), (0, 2)], (1, 3))
    assert customer_rows(purchases, purchases, np.array([[1], [50], [4]], np.float32)).tolist() == [[2.5]]


def by_definition(kind, bought, events, shape):
    counts = np.zeros(shape[1:])
    for (person, item), when in bought.items():
        own = [(time, term) for who, time, term in sorted(events) if who == person]
        if kind.endswith("last"):
            own = [(time, term) for time, term in own if time < when][-10:]
        counts[item, list({term for _, term in own})] += 1
    if kind.startswith("probs"):
        counts /= np.maximum(counts.sum(axis=0), 1)
    function = [NO_ITEM] * shape[2]
    for item, scores in enumerate(counts):
        term = scores.argmax()
        if scores[term] > (0 if function[term] == NO_ITEM else counts[function[term], term]):
            function[term] = item
    return function


people, moments = st.integers(0, 3), st.integers(-3, 12) | st.sampled_from([-(2**62), 2**62])


@given(
    kind=st.sampled_from(Imputation),
    bought=st.dictionaries(st.tuples(people, st.integers(0, 4)), moments | st.just(NO_TIME)),
    events=st.lists(st.tuples(people, moments, st.integers(0, 5)), max_size=70),
    cells=st.sampled_from([1, 7, 1000]),
)
def test_any_input_and_any_slicing_follow_the_definition(kind, bought, events, cells):
    with patch.object(imputation, "SLICE", cells):
        function = imputation_function(kind, *tables(bought, events, (4, 5, 6)))
    assert function.tolist() == by_definition(kind, bought, events, (4, 5, 6))


@pytest.mark.parametrize("kind", Imputation)
def test_a_signal_without_terms_imputes_nothing(kind):
    assert imputation_function(kind, *tables({(0, 0): 5}, [], (2, 2, 0))).tolist() == []
