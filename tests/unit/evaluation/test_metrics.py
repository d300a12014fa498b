import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from shared.recipe.holdout import NO_ITEM, Listed
from store_agent.evaluation.curves import thresholds
from store_agent.evaluation.metrics import Bootstrap, Marks, break_down, estimate, gain, measure
from store_agent.evaluation.ranks import DotProducts, rank, rank_among_sold
from store_agent.evaluation.split import Questions


def test_owned_items_are_neither_ranked_nor_listed_and_ties_count_half():
    scores = np.tile(np.float32([9, 5, 3, 3, 1]), (600, 1))
    owned = csr_array(np.tile(np.float32([1, 0, 0, 0, 0]), (600, 1)))
    found = rank(scores.__getitem__, Questions(np.arange(600), np.tile([1, 3, 4], 200), owned), 5)
    assert list(found.percentiles) == [0, 1.5 / 3, 1] * 200
    assert (found.lists == [1, 2, 3, 4, NO_ITEM]).all()


@given(st.integers(0, 999))
def test_unsold_items_tie_for_last_and_are_not_listed(seed):
    rng = np.random.default_rng(seed)
    sold, hidden, flags = (
        rng.permutation(9) < rng.integers(1, 10),
        rng.integers(9, size=20),
        rng.random((20, 9)) < 0.4,
    )
    flags[np.arange(20), hidden] = False
    rows, items = rng.integers(-2, 3, (20, 2)), rng.integers(-2, 3, (9, 2))
    questions = Questions(np.arange(20), hidden, csr_array(flags))
    found = rank_among_sold(DotProducts(rows, items[sold]), sold, questions, 4)
    expected = rank(np.where(sold, rows @ items.T, -np.inf).__getitem__, questions, 4)
    assert np.array_equal(found.percentiles, expected.percentiles)
    assert np.array_equal(found.lists, expected.lists) and sold[found.lists[found.lists != NO_ITEM]].all()


def test_each_metric_on_a_worked_example():
    purchases = csr_array(np.float32(np.arange(8)[:, None] < [8, 4, 2, 1, 0]))
    lists = np.array([[0, 1], [0, 2], [1, 2], [3, NO_ITEM]])
    answers, obvious = Listed(np.array([0, 1, 3, 4]), np.full(4, 4), lists), np.tile([0, 1], (4, 1))
    figures = measure(answers, csr_array(np.eye(5)[[0, 2, 3, 4]]), obvious, purchases, Bootstrap(4, 0))
    assert {metric: figure[0] for metric, figure in figures.items()} == pytest.approx(
        {
            "found": 500,
            "mpr": 0.5,
            "precision": 2 / 8,
            "recall": 2 / 4,
            "ndcg": (1 + 1 / np.log2(3)) / 4,
            "coverage": 4 / 5,
            "novelty": (0.5 + 1 + 1.5 + 3) / 4,
            "serendipity": 1 / 4,
        }
    )


def test_each_of_several_hidden_purchases_counts():
    answers = Listed(np.zeros(1), np.ones(1), np.array([[4, 0]]))
    hidden = csr_array(np.float32([[1, 1, 1, 0, 0]]))
    figures = measure(answers, hidden, np.array([[1, 2]]), hidden, Bootstrap(1, 0))
    found = [figures[metric][0] for metric in ("found", "recall", "precision", "ndcg", "serendipity")]
    assert found == pytest.approx([1000, 1 / 3, 1 / 2, 1 / (1 + np.log2(3)), 1 / 3])


def test_intervals_hold_the_true_gain_95_times_in_100():
    rng, bootstrap = np.random.default_rng(0), Bootstrap(300, 0)
    found = [gain(*map(bootstrap.mean, rng.random((2, 300)) ** [[4], [3]])) for _ in range(600)]
    assert 0.92 < np.mean([e.low < 1 - (1 / 5) / (1 / 4) < e.high for e in found]) < 0.98


def test_pairing_finds_a_small_steady_gain_that_separate_intervals_miss():
    rival, bootstrap = np.random.default_rng(0).random(500), Bootstrap(500, 0)
    better, worse = bootstrap.mean(0.99 * rival), bootstrap.mean(rival)
    assert estimate(better).high > estimate(worse).low
    assert gain(better, worse).low == pytest.approx(0.01, abs=1e-4)


def test_a_flawless_rival_gives_a_finite_gain():
    assert (gain(np.zeros(3), np.zeros(3)).value, gain(np.ones(3), np.zeros(3)).value) == (0, -1)


def test_the_interval_of_coverage_holds_its_figure():
    lists = np.random.default_rng(0).integers(5000, size=(400, 10))
    found = estimate(Bootstrap(400, 0).distinct(lists))
    assert found.low < found.value == len(np.unique(lists)) < found.high


@pytest.mark.parametrize("catalog", [0, 3, 900])
def test_each_resample_counts_the_items_of_the_customers_that_it_drew(catalog):
    lists, bootstrap = np.random.default_rng(0).integers(NO_ITEM, catalog, (90, 9)), Bootstrap(90, 0)
    drawn = np.array([bootstrap.mean(one) > 0 for one in np.eye(90)]).T
    counts = np.array([len({*lists[customers].ravel()} - {NO_ITEM}) for customers in drawn])
    found = bootstrap.distinct(lists)
    assert found[0] == counts[0] and np.allclose(np.diff(found[1:]), np.diff(counts[1:]))


def test_bands_hold_the_right_customers_and_empty_ones_are_left_out():
    ranks = {"joined": np.array([0.1, 0.2, 0.4, 0.5]), "alone": np.full(4, 0.5)}
    marks = {name: Marks(each, each < 0.3) for name, each in ranks.items()}
    groups = break_down(np.array([0, 3, 9, 10]), (0, 1, 3, 10), marks, "alone", 0)
    found = [(group.label, group.customers, group.mpr["joined"].value, group.gain.value) for group in groups]
    assert found == [("0", 1, 0.1, 0.8), ("3-9", 2, 0.3, 0.4), ("10+", 1, 0.5, 0)]
    assert [group.more_found.value for group in groups] == [1000, 500, 0]


@given(arrays(np.int64, st.integers(1, 60), elements=st.integers(0, 30)))
def test_each_threshold_drops_items_and_leaves_two(counts):
    left = [len(counts)] + [np.count_nonzero(counts >= least) for least in thresholds(counts)]
    assert len(left) <= 7 and left == sorted(set(left), reverse=True) and all(n >= 2 for n in left[1:])


def test_a_long_tail_still_gives_six_thresholds_beyond_the_whole_catalog():
    assert thresholds(np.repeat(np.arange(1, 10), [900, 50, 20, 9, 7, 5, 4, 3, 2])) == [2, 3, 4, 5, 6, 7]
