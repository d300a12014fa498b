import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collator_service import embedding
from collator_service.editions import clustering, cohorts
from collator_service.editions.clustering import assign, tally_of
from collator_service.editions.cohorts import (
    CohortAssigner,
    first_members,
    fit_assigner,
)
from tests.unit.recipe.shops import browsing, by_taste, cohorts_of, matrix

TASTES = np.arange(840) % 4
HOSTS = by_taste(TASTES, 200, 0.3, 0.01, seed=0)


def taste_of_each(members):
    return np.array([np.bincount(TASTES[members == cohort]).argmax() for cohort in range(members.max() + 1)])


def worst_excess(tally):
    return (tally[:, 1:] / tally[:, :1] - tally[:, 1:].sum(axis=0) / tally[:, 0].sum()).max()


def crowd(people, rng):
    """Cosines, and eight categories from rare to common, each of which follows one cohort's centre."""
    cosines = rng.normal(0, 0.3, (people, 8)).astype(np.float32)
    leanings = cosines + rng.normal(0, 0.1, (people, 1))
    rates = rng.permutation([0.01, 0.05, 0.05, 0.1, 0.2, 0.4, 0.6, 0.9])
    return cosines, leanings.argsort(axis=0).argsort(axis=0) >= (1 - rates) * people


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 8), st.integers(0, 60), st.integers(0, 9), st.sampled_from([0, 0.05, 0.5, 1]))
def test_no_cohort_is_too_small_whatever_people_browse(count, more, hosts, density):
    logs = browsing(host=matrix(np.random.default_rng(more).random((count + more, hosts)) < density))
    sizes = np.bincount(cohorts_of(logs, count))
    assert (len(sizes), sizes.min()) == (count, (count + more) // count)


def test_a_large_population_is_sampled_and_still_cut_equally(monkeypatch):
    monkeypatch.setattr(clustering, "SAMPLE", 200)
    assert np.bincount(cohorts_of(browsing(host=HOSTS))).tolist() == [105] * 8


def test_cohorts_follow_tastes():
    members = cohorts_of(browsing(host=HOSTS))
    assert np.mean(taste_of_each(members)[members] == TASTES) > 0.75


@pytest.mark.parametrize("people", [400, 1000, 5000])
@pytest.mark.parametrize("seed", range(3))
def test_categories_that_follow_browsing_are_held_within_ten_points(people, seed):
    cosines, sensitive = crowd(people, rng := np.random.default_rng(seed))
    bounded, free = (first_members(cosines, known, rng) for known in (sensitive, sensitive[:, :0]))
    assert worst_excess(tally_of(free, 8, sensitive)) > 0.3
    assert worst_excess(tally_of(bounded, 8, sensitive)) < 0.1
    assert np.bincount(bounded).tolist() == [people // 8] * 8
    assert cosines[np.arange(people), bounded].mean() > 0.05, "the cohorts say nothing any more"


def test_visitors_with_identical_rows_are_parted():
    cosines, sensitive = np.zeros((800, 8), np.float32), np.arange(800)[:, None] < 80
    cosines[:80, 3] = 1
    members = first_members(cosines, sensitive, np.random.default_rng(0))
    assert worst_excess(tally_of(members, 8, sensitive)) < 0.1


def test_a_bound_that_cannot_be_kept_leaves_fewer_cohorts(monkeypatch):
    """One visitor among 16 people is more than 10 points too many for any cohort of 8 or fewer."""
    monkeypatch.setattr(clustering, "MAX_ROUNDS", 20)
    cosines = np.random.default_rng(0).random((16, 4), np.float32)
    assert not first_members(cosines, np.arange(16)[:, None] == 0, np.random.default_rng(0)).any()


@pytest.mark.parametrize("batch", [1, 7, 300])
def test_newcomers_keep_the_sizes_and_the_bound_even_if_they_are_all_alike(batch):
    cosines, sensitive = crowd(800, rng := np.random.default_rng(0))
    tally = tally_of(first_members(cosines, sensitive, rng), 8, sensitive)
    for arrived in range(800 + batch, 861 + batch, batch):
        waiting = arrived - tally[:, 0].sum()
        visitors = np.tile(np.arange(8) == 2, (waiting, 1))
        if (members := assign(np.tile(cosines[:1], (waiting, 1)), visitors, tally, rng)) is not None:
            tally = tally + tally_of(members, 8, visitors)
        assert worst_excess(tally) < 0.1
        assert tally[:, 0].min() >= 0.95 * tally[:, 0].mean()
    assert tally[:, 0].sum() > arrived - 10


def test_a_newcomer_who_fits_nowhere_is_not_placed(monkeypatch):
    monkeypatch.setattr(clustering, "MAX_ROUNDS", 20)
    cosines, tally = np.zeros((1, 2), np.float32), np.array([[4, 0], [4, 0]])
    assert assign(cosines, np.array([[True]]), tally, np.random.default_rng(0)) is None
    assert assign(cosines, np.array([[False]]), tally, np.random.default_rng(0)) is not None


def test_newcomers_join_their_own_taste_when_rare_hosts_are_left_out(monkeypatch):
    monkeypatch.setattr(embedding, "MAX_TERMS", 150)
    logs, rng, nothing = browsing(host=HOSTS), np.random.default_rng(0), np.zeros((840, 0), bool)
    assigner = fit_assigner(logs, count=cohorts.MAX_COHORTS, seed=0)
    members = first_members(assigner.cosines(logs), nothing, rng)
    cosines = assigner.cosines(browsing(host=by_taste(TASTES, 200, 0.3, 0.01, seed=1)))
    joined = assign(cosines, nothing, tally_of(members, 8, nothing), rng)
    assert np.mean(taste_of_each(members)[joined] == TASTES) > 0.75


def test_the_assigner_survives_a_file(tmp_path):
    original = fit_assigner(browsing(host=HOSTS), count=8, seed=0)
    np.savez(tmp_path / "part.npz", **original.to_arrays())
    with np.load(tmp_path / "part.npz", allow_pickle=False) as arrays:
        np.testing.assert_equal(CohortAssigner.from_arrays(arrays).to_arrays(), original.to_arrays())
