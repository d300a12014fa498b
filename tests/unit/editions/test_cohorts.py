import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collator_service import embedding
from collator_service.editions import clustering
from collator_service.editions.cohorts import CohortAssigner, CohortTable, build_cohorts, random_share
from shared.errors import InputError
from shared.recipe.options import Signal
from tests.unit.recipe.shops import browsing, by_taste, matrix

TASTES = np.arange(840) % 4
HOSTS = by_taste(TASTES, 200, 0.3, 0.01, seed=0)


@pytest.fixture(scope="module")
def cohorts():
    return build_cohorts(browsing(host=HOSTS), least=50, seed=0)


def taste_of_each(members):
    return np.array([np.bincount(TASTES[members == cohort]).argmax() for cohort in range(members.max() + 1)])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 8), st.integers(0, 60), st.integers(0, 9), st.sampled_from([0, 0.05, 0.5, 1]))
def test_no_cohort_is_too_small_whatever_people_browse(least, more, hosts, density):
    logs = browsing(host=matrix(np.random.default_rng(more).random((least + more, hosts)) < density))
    built = build_cohorts(logs, least=least, seed=0)
    assert np.bincount(built.members, minlength=built.table.count).min() >= least
    assert built.members.max() < built.table.count > built.sorter.assign(logs).max()


def test_a_large_population_is_sampled_and_gets_at_most_300_cohorts(monkeypatch):
    monkeypatch.setattr(clustering, "SAMPLE", 500)
    sizes = np.bincount(build_cohorts(browsing(host=HOSTS), least=2, seed=0).members)
    assert (len(sizes), sizes.min()) == (300, 2)


def test_too_few_people_are_refused():
    with pytest.raises(InputError, match="needs 50 people"):
        build_cohorts(browsing(host=HOSTS[:49]), least=50, seed=0)


def test_cohorts_and_their_typical_hosts_follow_tastes(cohorts):
    tastes = taste_of_each(cohorts.members)
    assert np.mean(tastes[cohorts.members] == TASTES) > 0.75
    assert np.mean(cohorts.table.typical[Signal.HOST][: cohorts.table.count] % 4 == tastes[:, None]) > 0.9


def test_the_tree_joins_cohorts_of_one_taste_first(cohorts):
    table = cohorts.table
    assert [len(set(table.level(groups))) for groups in (0, 1, 4, 16, 99)] == [1, 1, 4, 16, 16]
    assert len(set(zip(table.level(4), taste_of_each(cohorts.members), strict=True))) == 4


def test_newcomers_join_their_own_taste_when_rare_hosts_are_left_out(monkeypatch):
    monkeypatch.setattr(embedding, "MAX_TERMS", 150)
    built = build_cohorts(browsing(host=HOSTS), least=50, seed=0)
    joined = built.sorter.assign(browsing(host=by_taste(TASTES, 200, 0.3, 0.01, seed=1)))
    assert np.mean(taste_of_each(built.members)[joined] == TASTES) > 0.75


def test_table_and_sorter_survive_a_file(cohorts, tmp_path):
    for kind, original in ((CohortTable, cohorts.table), (CohortAssigner, cohorts.sorter)):
        np.savez(tmp_path / "part.npz", **original.to_arrays())
        with np.load(tmp_path / "part.npz", allow_pickle=False) as arrays:
            np.testing.assert_equal(kind.from_arrays(arrays).to_arrays(), original.to_arrays())


def test_the_table_has_no_row_for_a_person(cohorts):
    assert {len(array) for array in cohorts.table.to_arrays().values()} == {16 - 1, 2 * 16 - 1}


@pytest.mark.parametrize("count", [1, 2, 20, 156, 157, 300])
def test_a_draw_is_private_at_epsilon_8(count):
    share = random_share(count)
    assert 0.05 <= share <= 0.092
    assert math.log((1 - share + share / count) / (share / count)) <= 8 + 1e-9
