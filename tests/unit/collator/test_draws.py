import math

import numpy as np
import pytest

from collator_service.editions.draws import draw, random_share
from shared import conditions
from shared.modes import EPSILON


@pytest.fixture
def seeded(monkeypatch):
    monkeypatch.setattr(conditions, "_current", conditions.Conditions(seed=0))


def measured_epsilon(draws, count):
    """For people of cohort 0: how much likelier their own cohort is than any one other."""
    own = np.mean(draws == 0)
    return math.log(own / ((1 - own) / (count - 1)))


@pytest.mark.parametrize("count", [2, 5, 8])
def test_a_draw_is_locally_private_at_the_stated_epsilon(seeded, count):
    draws = draw(np.zeros(1_000_000, np.int64), count, "test")
    assert measured_epsilon(draws, count) < EPSILON + 0.03
    assert np.mean(draws != 0) == pytest.approx(random_share(count) * (count - 1) / count, rel=0.03)
    others = np.bincount(draws, minlength=count)[1:]
    assert others.min() > 0.7 * others.mean()


def test_the_measure_catches_too_little_noise(seeded, monkeypatch):
    monkeypatch.setattr("collator_service.editions.draws.random_share", lambda count: 0.025)
    assert measured_epsilon(draw(np.zeros(1_000_000, np.int64), 8, "test"), 8) > EPSILON + 0.5


def test_outside_the_harness_no_two_draws_repeat():
    people = np.zeros(5000, np.int64)
    assert (draw(people, 8, "same") != draw(people, 8, "same")).any()


@pytest.mark.parametrize("count", range(1, 9))
def test_the_random_share_gives_epsilon_5(count):
    share = random_share(count)
    assert share < 0.052
    assert math.log((1 - share + share / count) / (share / count)) == pytest.approx(5)
