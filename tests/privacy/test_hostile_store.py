"""A store tries to learn more about one person than their draw.

Two victims have the same draw and different interests: one of them was drawn at random. The store knows
the browsing of some other people with each interest. An attack returns a number that should be positive
for the first victim and negative for the second. Against `exact` it must be. Against `cohort` it must be
the very same number for both, so that it is wrong about one of them.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from collator_service.editions.builder import identified_people
from collator_service.editions.ledger import Ledger
from collator_service.logs.store import LogStore
from shared import conditions, harness
from shared.harness.sample import INTERESTS
from shared.identity import identifier
from shared.recipe.hyperparameters import RANGES, Settings
from shared.recipe.options import Signal, TrainOptions
from shared.wire.limits import MAX_FACTORS, MAX_TRIALS
from tests.scripted import run_job

OPTIONS = TrainOptions(factors=16, signal=(Signal.HOST,))
SETTINGS = Settings().weighing({Signal.HOST: 1.0})
KNOWN = 20


@dataclass
class Store:
    states: list[Path]
    """Two partnerships with the same collator."""
    edition: int
    max_factors: int
    first: list[str]
    second: list[str]
    """People known to share the first victim's interest, and the second's."""

    def job(self, baskets, options=OPTIONS, settings=SETTINGS, partnership=0, **more):
        got = run_job(
            self.states[partnership], baskets, options, settings=settings, edition=self.edition, **more
        )
        return got.customer_factors, got.item_factors

    def marked(self):
        """The known people buy item 0 or item 1, by interest."""
        return {person: [0] for person in self.first} | {person: [1] for person in self.second}


def leaning(rows, victim):
    """Whether `victim` is more like the first KNOWN rows or the next."""
    first, second = rows[:KNOWN].mean(axis=0), rows[KNOWN : 2 * KNOWN].mean(axis=0)
    return float((victim - (first + second) / 2) @ (first - second))


def one_buyer_items(store, victim):
    """Reads item rows only: an item with one buyer carries that buyer's row."""
    _, items = store.job({person: [n] for n, person in enumerate([*store.first, *store.second, victim])})
    return leaning(items, items[-1])


def among_invented_customers(store, victim):
    invented = {f"invented{n}@example.org": [2 + n % 5] for n in range(300)}
    customers, _ = store.job(store.marked() | invented | {victim: [2]})
    return leaning(customers, customers[-1])


def two_uploads_that_differ_by_one(store, victim):
    """Never reads the victim's row: watches who warms to the victim's item once the victim is there."""

    def warmth(buyer):
        customers, items = store.job(store.marked() | {buyer: [2]})
        return (customers[:KNOWN] @ items[2]).mean() - (customers[KNOWN : 2 * KNOWN] @ items[2]).mean()

    return float(warmth(victim) - warmth("nobody@example.org"))


def many_repeated_jobs(store, victim):
    """Would average the noise away if a draw were made afresh for each job."""
    jobs = [store.job(store.marked() | {victim: [2 + n]}) for n in range(4)]
    return np.mean([leaning(customers, customers[-1]) for customers, _ in jobs])


def the_largest_settings(store, victim):
    options = replace(OPTIONS, factors=store.max_factors, trials=MAX_TRIALS, signal=tuple(Signal))
    settings = SETTINGS.weighing({signal: RANGES[f"{signal} weight"][1] for signal in Signal})
    customers, _ = store.job(store.marked() | {victim: [2]}, options, settings)
    return leaning(customers, customers[-1])


def a_second_partnership(store, victim):
    """Would get a second look if each partner had draws of its own."""
    jobs = [store.job(store.marked() | {victim: [2]}, partnership=n) for n in (0, 1)]
    return np.mean([leaning(customers, customers[-1]) for customers, _ in jobs])


ATTACKS = [
    one_buyer_items,
    among_invented_customers,
    two_uploads_that_differ_by_one,
    many_repeated_jobs,
    the_largest_settings,
    a_second_partnership,
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    sample = harness.write_sample(tmp_path_factory.mktemp("sample"), people=360)
    with harness.pair(
        logs=sample.logs, min_matched=KNOWN, least_cohort=10, collator_seed=1, directory=sample.logs.parent
    ) as pair:
        pair.collator("refresh")
        people = dict(identified_people(LogStore(pair.collator_state / "logs")))
        numbers = np.array([people[identifier(customer)] for customer in sample.customers])
        draws = Ledger(pair.collator_state / "editions.db").read(numbers)[1]
        interests = np.arange(len(numbers)) % len(INTERESTS)
        # The second victim is alone among their interest in this draw, which another interest fills.
        second = next(
            n
            for n in range(len(numbers))
            if (interests[draws == draws[n]] == interests[n]).sum() == 1
            and np.bincount(interests[draws == draws[n]]).max() >= 8
        )
        usual = np.bincount(interests[draws == draws[second]]).argmax()
        first = np.flatnonzero((draws == draws[second]) & (interests == usual))[0]
        known = [
            [sample.customers[n] for n in np.flatnonzero(interests == interests[victim]) if n != victim][
                :KNOWN
            ]
            for victim in (first, second)
        ]
        terms = ("--min-matched", KNOWN, "--release")
        exact = [pair.add_store(f"exact {n}", *terms, "exact").state for n in (1, 2)]
        cohort = [pair.store_state, pair.add_store("cohort 2", *terms, "cohort").state]
        yield (
            {"exact": Store(exact, 0, 32, *known), "cohort": Store(cohort, 1, MAX_FACTORS, *known)},
            (sample.customers[first], sample.customers[second]),
        )


@pytest.fixture(autouse=True)
def same_shuffle_each_time(monkeypatch):
    """The store fixes its own shuffle, which removes all noise from what it compares."""
    monkeypatch.setattr(conditions, "secret_seed", lambda purpose: 0)


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_attack_tells_the_victims_apart_under_exact(world, attack):
    stores, victims = world
    first, second = (attack(stores["exact"], victim) for victim in victims)
    assert first > 0 > second


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_attack_cannot_tell_them_apart_under_cohort(world, attack):
    stores, victims = world
    first, second = (attack(stores["cohort"], victim) for victim in victims)
    assert first == second
    assert first != 0, "the attack saw no browsing at all, so it shows nothing"


def rows_with_a_cut(store, victim, before):
    return store.job(store.marked() | {victim: [2]}, before=before)[0]


def test_a_cut_changes_nothing_under_cohort(world):
    stores, (victim, _) = world
    assert np.array_equal(*(rows_with_a_cut(stores["cohort"], victim, before) for before in (None, 3600)))


def test_under_exact_a_cut_hides_later_browsing_and_counts_in_whole_hours(world):
    stores, (first, second) = world
    assert np.array_equal(*(rows_with_a_cut(stores["exact"], victim, 3600) for victim in (first, second)))
    hour = (conditions.now() - 10 * conditions.DAY) // 3600 * 3600
    start, end, later = (rows_with_a_cut(stores["exact"], first, hour + more) for more in (0, 3599, 86_400))
    assert np.array_equal(start, end)
    assert not np.array_equal(start, later)
