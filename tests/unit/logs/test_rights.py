"""Erasure and export through the commands, and a store that the first release wrote."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from collator_service import Collator
from collator_service.cli import app
from collator_service.logs.options import DenyList, LogOptions
from collator_service.logs.store import LogStore
from collator_service.operations.deletion import keep_house
from collator_service.state import State
from shared import conditions
from shared.errors import InputError
from shared.identity import identifier
from tests.unit.logs import contents

ANN, PHONE, HASH = "ann@example.com", "(415) 555-2671", "ab" * 32
FORMAT_1 = Path(__file__).parent / "samples/format-1.zip"
WRITTEN = 3_155_760_000
"""When the sample was made, in 2070. The test that opens it says what went into it."""


@pytest.fixture
def state(tmp_path):
    return Collator.init(tmp_path / "state", "localhost:7443").state


@pytest.fixture
def run(state):
    def run(command, *arguments, stdin=None):
        arguments = [command, "--state", *map(str, [state.root, *arguments])]
        return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False).stdout

    return run


def test_forget_reads_phones_as_ingest_did_and_lists_what_it_did_not_find(run, write):
    log = ["user_id,host", f"{PHONE},a.com", "(415) 555-0100,a.com", f"{ANN},a.com"]
    run("ingest", write(*log), "--phone-region", "US")
    run("forget", ANN)
    said = run("forget", "-", stdin=f"{PHONE}\n\n415 555 0199\n{ANN}\n")
    assert "People erased: 1." in said and "Line 3: not found" in said and "Line 4: blocked already" in said
    assert "Line 1" not in said and "555" not in said
    later = write("user_id,host", "+14155552671,b.com", "+14155550199,b.com")
    assert json.loads(run("ingest", later, "--json"))["skipped"] == {"forgotten person": 2}
    entries = json.loads(run("journal", "--json"))
    assert [(e["action"], e["people_erased"], e["not_found"]) for e in entries] == [
        ("forget", 1, 0),
        ("forget", 1, 1),
    ]


def test_forget_never_guesses_between_two_people(store, write):
    for region in ("US", "GB", None):
        store.ingest(write("user_id,host", "2079460018,a.com"), LogOptions(phone_region=region))
    with pytest.raises(InputError, match="two countries"):
        store.forget(["207 946 0018"])
    own = contents.person(store, "2079460018")
    assert store.forget(["2079460018"]).people == [own]


def test_blocked_ids_are_keyed_and_nothing_ties_them_together(run, state, write, tmp_path):
    run("link", write("user_id,email", f"laptop,{ANN}"))
    digests = [identifier(ANN), identifier("laptop")]
    assert all(digest in contents.everything(state.logs) for digest in digests)
    run("forget", "laptop")
    assert not any(digest in contents.everything(state.root) for digest in digests)
    LogStore.create(tmp_path / "other").forget([ANN, "laptop"])
    ours, theirs = (set(contents.table(folder, "blocked")) for folder in (state.logs, tmp_path / "other"))
    assert len(ours) == 2 and {*map(len, ours)} == {1} and ours.isdisjoint(theirs)


def test_housekeeping_finishes_an_erasure_that_was_killed(state, write):
    (store := LogStore(state.logs)).ingest(write("user_id,host", f"{ANN},a.com"))
    assert store.forget([ANN]) == store.unfinished_erasures()
    keep_house(State(state.root))
    assert identifier(ANN) not in contents.everything(state.root)


def test_erasures_under_different_keys_all_hold_after_a_restore(store, write, tmp_path):
    store.ingest(write("user_id,host", "ann,a.com", "bob,a.com", "cat,a.com"))
    store.copy_to(tmp_path / "copy")
    copy = LogStore(tmp_path / "copy")
    for each, raw in ((store, "ann"), (copy, "bob")):
        each.finish_erasure(each.forget([raw]))
    assert len(copy.adopt_erasures(store).serials) == 2
    assert copy.ingest(write("user_id,host", "ann,b.com", "bob,b.com", "cat,b.com")).population == 1


def test_an_export_holds_all_of_one_person_and_nothing_of_another(run, write):
    today = conditions.now() // conditions.DAY * conditions.DAY
    rows = [f"laptop,a.com,Red Shoes,{today}", "laptop,clinic.com,,", "bob,b.com,,", f"{ANN},c.com,,"]
    run("ingest", write("user_id,host,query,time", *rows))
    run("link", write("user_id,email", f"laptop,{ANN}"))
    held = json.loads(run("export", ANN))
    assert [(row["host"], row["query"]) for row in held["rows"]] == [("c.com", None), ("a.com", "red shoe")]
    assert [visit["category"] for visit in held["sensitive"]] == ["health"]
    assert (held["found"], len(held["identifiers"]), held["draw"], held["matched_by"]) == (True, 2, None, [])
    run("forget", "laptop")
    held = json.loads(run("export", "-", stdin=ANN))
    assert (held["found"], held["blocked"], held["rows"], held["sensitive"]) == (False, True, [], [])
    assert [line.split()[1] for line in run("journal").splitlines()] == ["export", "forget", "export"]


def test_purge_withdraws_the_edition_whose_rows_it_removed(run, write, monkeypatch):
    times = (conditions.now() - 40 * conditions.DAY, conditions.now() - 20 * conditions.DAY)
    rows = (f"p{n},{n % 4}.example,{int(time)}" for n in range(60) for time in times)
    run("ingest", write("user_id,host,time", *rows))
    run("refresh")
    assert run("purge") == "Rows deleted: 0.\n" and json.loads(run("export", "p1"))["draw"]
    monkeypatch.setenv("SIDELIGHT_RETENTION_DAYS", "30")
    assert "Rows deleted: 60.\nEdition 1 " in run("purge")
    assert json.loads(run("export", "p1"))["draw"] is None


def test_a_store_of_format_1_opens_whole(write, tmp_path, move_to_day):
    """It holds these rows of 2024, read with the phone region US. `gone` and `0xcdcd...` were erased.

    ann: shop.com, eye-clinic.com; the phone: shop.com; the hash behind `0x`: news.com
    """
    day = (WRITTEN - conditions.now()) / conditions.DAY
    move_to_day(day)
    shutil.unpack_archive(FORMAT_1, folder := tmp_path / "old")
    store, ann = LogStore(folder), {"host:shop.com"}
    assert (store.population(), store.summary().rows["host"], store.summary().forgotten_ids) == (3, 4, 2)
    assert contents.browsing(store, folder, "ann") == [ann]
    assert store.sensitive([contents.person(store, "ann")])[0, 0]
    assert identifier("gone") not in contents.everything(folder)

    later = write("user_id,host", "gone,a.com", f"0x{'cd' * 32},a.com", f"0x{HASH},a.com")
    assert store.ingest(later).skipped == {"forgotten person": 2}
    assert contents.browsing(store, folder, HASH) == [{"host:news.com", "host:a.com"}]
    assert len(store.forget([PHONE]).people) == 1
    assert store.purge(DenyList(), 90) == 1

    move_to_day(day + 89.9)
    store.expire()
    assert contents.browsing(store, folder, "ann") == [ann]
    store.copy_to(tmp_path / "copy")
    assert LogStore(tmp_path / "copy").purge(DenyList(), 89) == 3
    move_to_day(day + 90.1)
    assert store.population() == 0
