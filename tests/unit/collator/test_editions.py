"""When people are drawn, and that nobody is drawn twice."""

import time
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from collator_service import Collator, Terms, releases
from collator_service.editions.builder import Editions, identified_people
from collator_service.editions.ledger import MIGRATIONS, NO_DRAW, SCHEMA, Ledger
from collator_service.logs.store import LogStore
from collator_service.pipeline.join import join
from shared import conditions
from shared.errors import InputError, StateError
from shared.identity import identifier
from shared.modes import Release
from shared.parallel.map import serial_map
from shared.storage import clock, sqlite
from shared.storage.state_dir import SETTINGS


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

    def serve(self):
        """What a store's job does."""
        self.editions.prepare(1)
        edition = self.editions.ledger.latest()
        if served := self.editions.may_serve(edition):
            self.editions.ledger.mark_served(edition)
        return served

    def counts(self):
        status = self.collator.status()
        return status.edition.number, status.edition.draws, status.looks, status.epsilon

    def draws(self, people):
        known = dict(identified_people(LogStore(self.collator.state.logs)))
        numbers = np.array([known.get(identifier(f"p{n}@example.com"), -1) for n in people])
        return self.editions.ledger.read(numbers)[1].tolist()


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


def test_the_first_edition_draws_everybody_and_counts_five(world):
    status = world.collator.status()
    assert (status.edition.number, status.edition.draws, status.epsilon) == (1, 80, 5)
    assert status.edition.cohorts == 8


def test_neither_new_rows_nor_their_expiry_change_a_draw(world):
    before = world.draws(range(80))
    world.ingest(range(80), site="other")
    world.wait(170)
    LogStore(world.collator.state.logs).expire()
    assert world.collator.status().people == 0
    world.ingest(range(80), site="third")
    world.editions.prepare(1)
    assert world.draws(range(80)) == before
    assert world.collator.status().epsilon == 5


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
    world.serve()
    world.wait(179)
    with pytest.raises(InputError, match="may be built in 1 days"):
        world.collator.refresh()
    world.wait(2)
    world.ingest(range(60), site="later")
    world.collator.refresh()
    status = world.collator.status()
    assert (status.edition.number, status.edition.draws, status.epsilon) == (2, 60, 10)


def test_an_edition_that_no_store_has_seen_is_replaced_for_a_fourfold_population(world):
    world.ingest(range(319))
    world.editions.prepare(1)
    assert world.collator.status().edition.number == 1
    world.ingest([319])
    world.editions.prepare(1)
    assert world.counts() == (2, 320, 0, 5)


def test_a_population_loaded_in_steps_costs_one_look_until_the_operator_asks(world):
    for people in (80, 400, 1600):
        world.ingest(range(people))
        assert world.serve()
    assert world.counts() == (1, 1600, 1, 5)
    world.collator.refresh(early=True)
    world.collator.refresh()  # No store has seen the second, so the third replaces it at no cost.
    assert world.serve()
    assert world.counts() == (3, 1600, 2, 10)


def test_after_180_days_the_draws_are_gone_and_the_next_edition_comes_from_the_rows_then_held(world):
    world.serve()
    world.wait(900)
    assert not world.serve()
    assert world.counts() == (1, 0, 1, 5)
    world.ingest(range(30), site="later")
    assert world.serve()
    assert world.counts() == (2, 30, 2, 10)


@pytest.mark.parametrize("served", [True, False])
def test_a_withdrawn_edition_is_followed_unasked_only_if_no_store_saw_it(world, served):
    if served:
        world.serve()
    assert world.editions.withdraw() == 1
    assert world.draws([0]) == [NO_DRAW]
    assert world.serve() != served
    world.editions.withdraw()
    world.collator.refresh()
    assert world.serve()
    assert world.counts()[1:] == (80, 2, 10)


@pytest.mark.parametrize(("denied", "withdrawn"), [("site0-0.example.com", True), ("absent.com", False)])
def test_a_purge_withdraws_the_edition_if_it_removes_rows(world, denied, withdrawn):
    world.serve()
    with (world.collator.state.root / SETTINGS).open("a") as file:
        file.write(f'\ndeny_hosts = ["{denied}"]\n')
    Collator(world.collator.state.root).purge()
    assert world.serve() != withdrawn
    assert world.counts() == (1, 0 if withdrawn else 80, 1, 5)


def test_a_release_that_the_table_lacks_gets_nothing(world, monkeypatch):
    partner = SimpleNamespace(terms=Terms(Release.EXACT))
    monkeypatch.delitem(releases.RULES, Release.EXACT)
    with pytest.raises(StateError, match="does not know the release"):
        join(world.collator.state, partner, None, b"", serial_map)


@pytest.fixture
def set_clock(monkeypatch):
    """Steps the system's clock, while the machine's uptime runs on."""
    real = time.time
    return lambda days: monkeypatch.setattr(time, "time", lambda: real() + days * conditions.DAY)


@pytest.mark.parametrize("days", [20, 900, -20, -900])
def test_a_clock_that_is_briefly_wrong_spends_no_edition_and_destroys_no_draw(world, set_clock, days):
    world.serve()
    world.wait(170)
    world.ingest(range(80), site="later")
    before = world.draws(range(80))
    set_clock(days)
    assert world.serve() == (days < 0)
    world.wait(0.9 * clock.SETTLING_SECONDS / conditions.DAY)
    world.editions.catch_up()
    set_clock(0)
    assert world.serve()
    assert (world.draws(range(80)), world.counts()) == (before, (1, 80, 1, 5))


@pytest.mark.parametrize("days", [60, -900])
def test_an_edition_built_under_a_wrong_clock_still_lasts_180_days(world, set_clock, days):
    set_clock(days)
    world.collator.refresh()
    set_clock(0)
    assert world.serve()
    assert world.editions.ledger.latest().ends == pytest.approx(time.time() + 180 * conditions.DAY, abs=600)


def test_fine_cohorts_are_deleted_by_the_migration_and_their_epsilon_still_counts(world):
    path = world.collator.state.editions
    path.unlink()
    released = "CREATE TABLE editions (number INTEGER PRIMARY KEY, built REAL, population INT, cohorts INT);"
    others = SCHEMA[SCHEMA.index("CREATE TABLE parts") : SCHEMA.index("PRAGMA")]
    rows = f"INSERT INTO editions VALUES (1, 0, 20, 2), (2, {time.time()}, 80, 300);"
    rows += "INSERT INTO draws VALUES (1, 299, 0)"
    sqlite.create(path, released + others + rows)
    sqlite.migrate(path, MIGRATIONS)
    assert (Ledger(path).count_draws(), world.counts()) == (0, (2, 0, 2, 16))
    assert world.serve()
    assert world.counts() == (3, 80, 3, 21)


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
