"""Rows expire from their own time, and a wrong clock destroys none."""

import time

import pytest

from collator_service.logs.options import DenyList, LogOptions
from collator_service.logs.store import LogStore
from shared.conditions import DAY, now
from shared.errors import InputError
from shared.recipe.options import Signal
from shared.storage.clock import Clock
from tests.unit.logs import contents

HOUR = 3600


@pytest.fixture
def folder(store, tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def dated(write):
    """Writes a log of (person, age in days or None). Each host is named after its age."""
    start = int(now())
    return lambda *rows: write(
        "user_id,host,timestamp",
        *(f"{who},age{age}.com,{'' if age is None else start - age * DAY}" for who, age in rows),
    )


@pytest.fixture
def machine(monkeypatch):
    """The system's clock and uptime, which a test can move apart."""

    class Machine:
        error = passed = downtime = 0.0

        def restart(self, after):
            self.passed += after
            self.downtime = self.passed + real_uptime() - 100

    real_time, real_uptime, this = time.time, time.monotonic, Machine()
    clock = type("time", (), {})
    clock.time = lambda: real_time() + this.passed + this.error
    clock.monotonic = lambda: real_uptime() + this.passed - this.downtime
    for module in ("shared.conditions", "shared.storage.clock"):
        monkeypatch.setattr(f"{module}.time", clock)
    return this


def hosts(store, folder, who="ann"):
    return {
        term.removeprefix("host:age").removesuffix(".com")
        for term in contents.browsing(store, folder, who)[0]
    }


def test_each_row_expires_from_its_own_time_or_else_its_ingest(store, folder, dated, move_to_day):
    report = store.ingest(
        dated(("ann", 80), ("ann", 10), ("ann", None), ("ann", -1), ("bob", 80), ("cat", 95))
    )
    assert (report.rows, report.skipped) == (5, {"older than retention_days": 1})
    assert store.count_identifiers(0, opaque=True) == 2
    assert store.summary().next_expiry == pytest.approx(now() + 10 * DAY, abs=60)
    for day, left, people in (
        (9, {"80", "10", "none", "-1"}, 2),
        (12, {"10", "none", "-1"}, 1),
        (85, {"none", "-1"}, 1),
    ):
        move_to_day(day)
        assert (hosts(store, folder), store.population()) == (left, people)
        store.expire()
        assert set(contents.terms(folder).values()) == {f"age{age}.com" for age in left}
    move_to_day(90.5)
    assert (hosts(store, folder), store.population()) == (set(), 0)


def test_a_log_that_grows_every_night_does_not_renew_its_old_rows(store, folder, dated, move_to_day):
    for day in (0, 50, 100):
        move_to_day(day)
        store.ingest(dated(*(("ann", -earlier) for earlier in range(0, day + 1, 50))))
    assert hosts(store, folder) == {"-50", "-100"}
    assert b"age0.com" not in contents.everything(folder)


@pytest.mark.parametrize("rows_at_once", [2, 1000])
def test_a_growing_log_without_times_does_not_renew_its_old_rows(
    store, folder, write, move_to_day, monkeypatch, rows_at_once
):
    monkeypatch.setattr("collator_service.logs.ingest.extract.ROWS_AT_ONCE", rows_at_once)
    lines = ["user_id,host", "bob,cancer.com", "bob,a.com"]
    # By day 300 the log has not grown for longer than any row is kept.
    for day, left in ((0, {"0"}), (50, {"0", "50"}), (100, {"50", "100"}), (300, {"300"})):
        move_to_day(day)
        report = store.ingest(write(*lines, f"ann,age{day}.com", name="log.csv"))
        assert report.skipped == ({"already ingested": len(lines) - 1} if day else {"sensitive": 1})
        assert hosts(store, folder) == left
        assert store.sensitive([contents.person(store, "bob")]).any() == (day < 90)
        lines.append(f"ann,age{day}.com")
    move_to_day(400)
    assert store.ingest(write(*lines, name="a new copy.csv")).skipped == {"sensitive": 1}


def test_a_grown_log_is_known_after_rotation_and_after_a_line_cut_short(store, folder, write, move_to_day):
    lines = ["user_id,host", "ann,age0.com", "ann,age1.com", "ann,age2.com"]
    store.ingest(write(*lines[:2], "ann,ag", name="log.csv"))
    move_to_day(50)
    assert store.ingest(write(*lines[:3], name="log.csv")).rows == 1
    assert store.ingest(write(*lines, name="log.1.csv")).rows == 1
    move_to_day(100)
    assert hosts(store, folder) == {"1", "2"}


def test_a_new_visit_without_a_time_counts_from_its_own_ingest(store, folder, write, move_to_day):
    lines = ["user_id,host", "ann,age0.com", "ann,age1.com", "ann,age2.com"]
    store.ingest(write(*lines, name="log.csv"))
    move_to_day(50)
    store.ingest(write(*lines, lines[1], name="log.csv"))  # once more, at the end of the grown log
    store.ingest(write(lines[0], lines[2], "bob,a.com", name="log.csv"))  # in a log that was begun anew
    move_to_day(100)
    assert hosts(store, folder) == {"0", "1"}


def test_old_rows_name_the_setting_and_a_longer_one_lets_them_in(store, folder, dated):
    old, mixed = dated(("ann", 200)), dated(("ann", 100), ("ann", 1))
    with pytest.raises(InputError, match="retention_days, which is 90"):
        store.ingest(old)
    assert store.ingest([old, mixed]).skipped == {"older than retention_days": 2}
    assert store.ingest([old, mixed]).skipped == {"older than retention_days": 1, "already ingested": 2}
    store.ingest([old, mixed], retention_days=365)
    assert hosts(store, folder) == {"200", "100", "1"}


def test_historical_rows_keep_their_times_and_expire_from_their_ingest(store, folder, dated, move_to_day):
    assert store.ingest(log := dated(("ann", 900), ("ann", 80))).rows == 1
    assert store.ingest(log, LogOptions(historical=True)).rows == 2
    assert store.purge(DenyList(), 90) == 0
    move_to_day(89)
    assert len(store.vocabulary(1)[Signal.HOST]) == 2
    assert store.names(store.vocabulary(1, before=now() - 950 * DAY))[Signal.HOST] == ["age900.com"]
    move_to_day(91)
    assert hosts(store, folder) == set()


def test_purge_applies_a_shorter_retention_but_no_longer_one(store, folder, dated, move_to_day):
    store.ingest(dated(("ann", 50), ("ann", 10), ("ann", None), ("bob", 40)))
    calls = []
    removed = [
        store.purge(DenyList(), days, before_removal=lambda: calls.append(1)) for days in (90, 30, 365)
    ]
    assert (removed, calls) == ([0, 2, 0], [1])
    assert (hosts(store, folder), store.population()) == ({"10", "none"}, 1)
    assert b"age50" not in contents.everything(folder)
    move_to_day(25)
    assert hosts(store, folder) == {"none"}
    move_to_day(31)
    assert store.population() == 0


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("days", [100, 3, -100])
def test_a_clock_that_is_wrong_for_under_an_hour_destroys_nothing(machine, tmp_path, dated, days, restart):
    store = LogStore.create(folder := tmp_path / "logs")
    store.ingest(before := dated(("ann", 88), ("ann", 2)))
    during = dated(("ann", 1), ("ann", None))
    if restart:
        machine.restart(after=600)
    machine.error = days * DAY
    for _ in range(2):
        store.expire()
        machine.passed += 0.45 * HOUR
    assert store.ingest([before, during]).skipped == {"already ingested": 2}
    assert store.purge(DenyList(), 90) == 0
    machine.error = 0
    assert hosts(store, folder) == {"88", "2", "1", "none"}

    for _ in range(2):  # what the server does every hour
        store.expire()
        machine.passed += 1.1 * HOUR
    machine.passed += 88.5 * DAY
    assert hosts(store, folder) == {"1", "none"}
    machine.passed += 2 * DAY
    assert (hosts(store, folder), store.population()) == (set(), 0)


def test_a_step_is_believed_after_an_hour_and_a_second_step_starts_the_hour_again(machine, tmp_path):
    (clock := Clock(tmp_path)).start(start := now())
    for machine.error in (50 * DAY, 100 * DAY):
        for _ in range(2):
            assert clock.read().earliest < start + DAY
            machine.passed += 0.6 * HOUR
        machine.passed -= 0.4 * HOUR
    machine.passed += 0.4 * HOUR
    assert clock.read().earliest > start + 100 * DAY


def test_a_machine_that_runs_only_for_one_command_a_day_lags_by_one_command(machine, tmp_path):
    (clock := Clock(tmp_path)).start(start := now())
    for day in range(1, 4):
        machine.restart(after=DAY)
        assert clock.read().earliest == pytest.approx(start + (day - 1) * DAY, abs=HOUR)
        machine.passed += 300
        clock.read()


@pytest.mark.parametrize("damage", [b"", b"[1]", b"{"])
def test_without_its_record_the_clock_waits_an_hour(machine, tmp_path, damage):
    (tmp_path / "clock.json").write_bytes(damage)
    assert Clock(tmp_path).read().earliest < DAY
    machine.passed += HOUR + 1
    assert Clock(tmp_path).read().is_settled
