"""When people are drawn, and that nobody is drawn twice."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from collator_service import Collator
from collator_service.editions.builder import Editions, identified_people
from collator_service.editions.ledger import NO_DRAW
from collator_service.logs.store import LogStore
from shared import conditions
from shared.errors import InputError
from shared.identity import identifier


class World:
    def __init__(self, folder):
        self.clock = folder / "clock"
        self.clock.write_text("0")
        self.collator = Collator.init(folder / "state", "127.0.0.1:7443")
        self.editions = Editions(self.collator.state)

    def wait(self, days):
        self.clock.write_text(str(float(self.clock.read_text()) + days * conditions.DAY))

    def ingest(self, people, *, timed=False, site="site"):
        rows = [(f"p{n}@example.com", f"{site}{n % 4}-{k}.example.com") for n in people for k in range(4)]
        columns = dict(zip(("user_id", "host"), zip(*rows, strict=True), strict=True))
        stamp = datetime.fromtimestamp(conditions.now(), UTC).isoformat()
        self.collator.ingest(pa.table(columns | ({"timestamp": [stamp] * len(rows)} if timed else {})))

    def draws(self, people):
        known = dict(identified_people(LogStore(self.collator.state.logs)))
        numbers = np.array([known.get(identifier(f"p{n}@example.com"), -1) for n in people])
        return self.editions.ledger.read(numbers)[2].tolist()


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(
        conditions,
        "_current",
        conditions.Conditions(least_cohort=10, least_support=2, clock=tmp_path / "clock"),
    )
    world = World(tmp_path)
    world.ingest(range(80))
    world.editions.prepare(1)
    return world


def test_the_first_edition_draws_everybody_and_counts_eight(world):
    status = world.collator.status()
    assert (status.edition.number, status.edition.draws, status.epsilon) == (1, 80, 8)
    assert 2 <= status.edition.cohorts <= 8


def test_neither_new_rows_nor_their_expiry_change_a_draw(world):
    before = world.draws(range(80))
    world.ingest(range(80), site="other")
    world.wait(200)
    LogStore(world.collator.state.logs).expire()
    assert world.collator.status().people == 0
    world.ingest(range(80), site="third")
    world.editions.prepare(1)
    assert world.draws(range(80)) == before
    assert world.collator.status().epsilon == 8


def test_a_newcomer_waits_fourteen_days_unless_rows_have_no_times(world):
    world.ingest([100], timed=True)
    world.ingest([101])
    assert [draw != NO_DRAW for draw in world.draws([100, 101])] == [False, True]
    world.wait(13)
    world.editions.prepare(1)
    assert world.draws([100]) == [NO_DRAW]
    world.wait(2)
    world.editions.prepare(1)
    assert world.draws([100]) != [NO_DRAW]


def test_refresh_waits_for_its_interval_and_adds_to_epsilon(world):
    world.wait(179)
    with pytest.raises(InputError, match="may be built in 1 days"):
        world.collator.refresh()
    world.wait(2)
    world.ingest(range(60), site="later")
    world.collator.refresh()
    status = world.collator.status()
    assert (status.edition.number, status.edition.draws, status.epsilon) == (2, 60, 16)


def test_a_fourfold_population_gets_a_new_edition_and_a_smaller_one_does_not(world):
    world.ingest(range(319))
    world.editions.prepare(1)
    assert world.collator.status().edition.number == 1
    world.ingest([319])
    world.editions.prepare(1)
    assert world.collator.status().edition.number == 2


@pytest.mark.parametrize("newer_is_first", [True, False])
def test_two_people_who_are_one_keep_the_older_draw(world, newer_is_first):
    world.wait(1)
    world.ingest(range(100, 112))
    (older,) = world.draws([0])
    newer = next(n for n in range(100, 112) if world.draws([n]) != [older])
    ids = [f"p{newer}@example.com", "p0@example.com"][:: 1 if newer_is_first else -1]
    world.collator.link(pa.table({"user_id": ids[:1], "email": ids[1:]}))
    assert world.draws([0, newer]) == [older, older]
    assert world.collator.status().edition.draws == 91


def test_a_forgotten_person_loses_their_draw_and_never_gets_another(world):
    assert world.collator.forget([" P3@Example.com"]) == 1
    world.ingest(range(80), site="other")
    world.editions.prepare(1)
    status = world.collator.status()
    assert (status.people, status.edition.draws) == (79, 79)
    assert world.draws([3]) == [NO_DRAW]
