import gzip
import pickle
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import quote

import numpy as np
import pytest

from collator_service.logs.options import DenyList, LogOptions
from collator_service.logs.store import LogStore
from shared.conditions import now
from shared.errors import InputError, StateError
from shared.identity import identifier
from shared.recipe.options import Signal
from tests.unit.logs import contents

ANN, BOB, CAT = "ann@example.com", "bob@example.com", "cat@example.com"
ONE, TWO, THREE = "1" * 64, "2" * 64, "3" * 64


@pytest.fixture
def folder(store, tmp_path):
    return tmp_path / "logs"


def test_a_file_ingested_twice_changes_nothing(store, folder, write, move_to_day):
    log = write("user_id,host", f"{ANN},a.com", f"{BOB},wiki")
    store.ingest(log)
    before, summary = contents.state(folder), store.summary()
    move_to_day(30)
    again = store.ingest(log)
    assert (again.rows, again.skipped, again.expires) == (0, {"already ingested": 2}, None)
    assert contents.state(folder) == before

    (rotated := log.with_suffix(".1.gz")).write_bytes(gzip.compress(log.read_bytes()))
    assert store.ingest(rotated, deny=DenyList(hosts=("a.org",))).skipped == {"already ingested": 2}
    assert store.summary() == summary


@pytest.mark.usefixtures("archive")
def test_a_file_that_has_changed_is_read_again_and_the_overlap_does_no_harm(store, write):
    rows = ["user_id,host,timestamp", f"{ANN},a.com,1700000000"]
    store.ingest(write(*rows, name="log.csv"))
    store.ingest(write(*rows, f"{ANN},b.com,1600000000", name="log.csv"))
    people = store.people()
    assert len(store.vocabulary(2)[Signal.HOST]) == 0
    assert store.browsing(people)[Signal.HOST].toarray().tolist() == [[1, 1]]
    assert store.timelines(people, store.vocabulary(1))[Signal.HOST].times.tolist() == [
        1600000000,
        1700000000,
    ]


def test_browsing_follows_the_people_and_vocabulary_asked_for(store, write):
    store.ingest(write("user_id,host", f"{ANN},a.com", f"{ANN},b.com", f"{BOB},b.com", f"{CAT},c.com"))
    ann, bob, cat = (contents.person(store, raw) for raw in (ANN, BOB, CAT))
    matrices = store.browsing([cat, bob, -1, ann, bob], store.vocabulary(2))
    hosts = matrices[Signal.HOST]
    assert hosts.toarray().tolist() == [[0], [1], [0], [1], [1]]
    assert (hosts.dtype, hosts.indices.dtype, hosts.has_sorted_indices) == (np.float32, np.int32, True)
    assert matrices[Signal.QUERY].shape == (5, 0)
    assert store.browsing([ann])[Signal.HOST].shape == (1, 2)
    assert store.browsing([])[Signal.HOST].shape == (0, 0)
    assert len(store.vocabulary(2, [ann, cat, cat])[Signal.HOST]) == 0
    assert store.has_rows([bob, -1, 99]).tolist() == [True, False, False]


def test_identifiers_are_paged_and_opaque_ones_kept_back(store, write):
    store.ingest(
        write("user_id,host", f"{ANN},a.com", "17850,a.com", " ANN@example.com,b.com", f"{BOB},a.com")
    )
    assert [store.count_identifiers(0, opaque=opaque) for opaque in (True, False)] == [3, 2]
    (first,), one = store.identifiers(0, 1, opaque=False)
    (second,), other = store.identifiers(first, 5, opaque=False)
    assert {*one, *other} == {identifier(ANN), identifier(BOB)}
    assert store.count_identifiers(second, opaque=False) == 0


@pytest.mark.usefixtures("archive")
def test_first_seen_is_the_time_of_the_first_row(store, write):
    store.ingest(write("user_id,host,timestamp", f"{ANN},a.com,1700000000", f"{ANN},b.com,", f"{BOB},a.com,"))
    ann, bob = contents.person(store, ANN), contents.person(store, BOB)
    assert store.people(first_seen_before=1650000000).tolist() == [bob]
    store.ingest(write("user_id,host,timestamp", f"{ANN},a.com,1600000000"))
    assert store.people(first_seen_before=1650000000).tolist() == sorted([ann, bob])


def test_rows_expire_and_the_person_keeps_their_number(store, folder, write, move_to_day):
    old = write("user_id,url", f"{ANN},old.com/?sl_id={ONE}", f"{BOB},old.com")
    store.ingest(old, link_hosts=["old.com"])
    ann, bob = contents.person(store, ANN), contents.person(store, BOB)
    move_to_day(50)
    store.ingest(write("user_id,host", f"{BOB},new.com"))
    move_to_day(89)
    assert store.population() == 2
    move_to_day(91)
    for _ in ("before the sweep", "after it"):
        assert (store.population(), store.people().tolist()) == (1, [bob])
        assert store.has_rows([ann, bob]).tolist() == [False, True]
        assert contents.browsing(store, folder, ANN, BOB) == [set(), {"host:new.com"}]
        assert store.link_tokens(["old.com"]) == {}
        store.expire()
    assert b"old.com" not in contents.everything(folder)
    assert store.ingest(old, link_hosts=["old.com"]).skipped == {"ingested before, and expired": 2}
    assert store.ingest(write("user_id,url", f"{ANN},old.com/?sl_id={ONE}", f"{BOB},old.com")).rows == 2
    assert contents.person(store, ANN) == ann


def test_log_rotation_does_not_bring_expired_rows_back(store, write, move_to_day):
    log = write("user_id,url", f"{ANN},old.com/?sl_id={ONE}")
    store.ingest(log)
    move_to_day(91)
    (rotated := log.with_suffix(".1.gz")).write_bytes(gzip.compress(log.read_bytes()))
    shutil.copystat(log, rotated)
    report = store.ingest([rotated, log], link_hosts=["old.com"])
    assert (report.skipped, report.population) == ({"ingested before, and expired": 2}, 0)
    assert store.link_tokens(["old.com"]) == {}


def test_a_column_read_as_another_signal_is_no_repeat(store, write):
    log = write("user_id,label", f"{ANN},cars")
    for options in (LogOptions(query_column="label"), LogOptions(topic_column="label")):
        assert store.ingest(log, options).rows == 1


def test_nobody_is_first_seen_in_the_future(store, write):
    store.ingest(write("user_id,host,timestamp", f"{ANN},a.com,2099-01-01"))
    assert len(store.people(first_seen_before=now() + 1)) == 1


@pytest.mark.parametrize("days", [0, 9_999_999])
def test_an_impossible_retention_is_refused_before_anything_is_stored(store, write, days):
    with pytest.raises(InputError, match="retention_days"):
        store.ingest(write("user_id,host", f"{ANN},a.com"), retention_days=days)
    assert store.population() == 0


def test_no_id_path_or_query_string_is_stored(store, folder, write):
    url = f"https://canary-user:canary-word@kept.com/canary-path?x=canary-value&sl_id={ONE}#canary"
    rows = [
        f"canary@example.com,{url}",
        "canary-id,kept.com",
        f"1,bing.com/search?q={quote(url)}",
        ",google.com/search?q=canary",
    ]
    store.ingest(write("user_id,url", *rows, name="canary.csv"), link_hosts=["other.com"])
    stored = contents.everything(folder)
    assert b"kept.com" in stored and b"canari" not in stored and b"canary" not in stored
    assert bytes.fromhex(ONE) not in stored
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *folder.rglob("*")])


def test_denied_rows_never_enter_and_can_be_purged_later(store, folder, write, tmp_path):
    deny = DenyList(("rival.org",), ("fur",))
    log = write(
        "user_id,url,query",
        f"{ANN},a.rival.org/?sl_id={ONE},rash",
        f"{ANN},https://www.bing.com/search?q=my+furs,",
        f"{BOB},lender.com,fur help",
        f"{BOB},a.com,shoes",
    )
    assert store.ingest(log, deny=deny, link_hosts=["a.rival.org"]).skipped == {"on the deny-list": 3}
    late = LogStore.create(tmp_path / "late")
    late.ingest(log, link_hosts=["a.rival.org"])
    assert b"rival" in contents.everything(tmp_path / "late")
    assert (late.purge(deny), late.purge(deny)) == (3, 0)
    for each, place in ((store, folder), (late, tmp_path / "late")):
        assert each.population() == 1
        assert contents.browsing(each, place, ANN, BOB) == [set(), {"host:a.com", "query:shoe"}]
        stored = contents.everything(place)
        assert not [word for word in (b"rival", b"rash", b"fur", b"lender") if word in stored]


def test_link_tokens_come_only_from_registered_hosts_and_one_person(store, write):
    log = write(
        "user_id,url",
        f"{ANN},https://www.shop.com/a?utm=1&sl_id={ONE}#top",
        f"{ANN},https://shop.com/?sl_id={TWO}",
        f"{BOB},https://shop.com/?sl_id={TWO}",
        f"{BOB},https://other.com/?sl_id={ONE}",
        f"{BOB},https://shop.com/?xsl_id={THREE}",
        f"{BOB},https://shop.com/?sl_id={THREE}0",
    )
    store.ingest(log)
    assert store.link_tokens(["shop.com"]) == {}
    store.ingest(log, link_hosts=["WWW.shop.com", "other.com"])
    assert store.link_tokens(["shop.com"]) == {bytes.fromhex(ONE): contents.person(store, ANN)}
    store.forget([ANN])
    assert store.link_tokens(["shop.com"]) == {}


def test_a_revoked_stores_tokens_go_and_can_be_read_again(store, folder, write):
    log = write("user_id,url", f"{ANN},gone.com/?sl_id={ONE}", f"{ANN},shop.com/?sl_id={TWO}")
    hosts = ["gone.com", "www.shop.com"]
    store.ingest(log, link_hosts=hosts)
    store.keep_tokens(hosts[1:])
    assert [*store.link_tokens(hosts)] == [bytes.fromhex(TWO)]
    assert bytes.fromhex(ONE) not in contents.everything(folder)
    assert store.ingest(log, link_hosts=hosts).rows == 0
    assert len(store.link_tokens(hosts)) == 2


def test_forget_removes_every_trace_and_blocks_later_rows(store, folder, write):
    rows = [f"{ANN},only-ann.com/?sl_id={ONE}", f"{ANN},bing.com/search?q=secret", f"{BOB},a.com"]
    store.ingest([write("user_id,url", *rows), write("user_id,url", rows[1])], link_hosts=["only-ann.com"])
    ann, traces = contents.person(store, ANN), (b"only-ann", b"secret", bytes.fromhex(ONE))
    assert all(trace in contents.everything(folder) for trace in traces)

    forgotten = store.forget([" Ann@Example.com", CAT])
    assert (forgotten.people, set(forgotten.digests)) == ([ann], {identifier(ANN), identifier(CAT)})
    assert store.forget([ANN, CAT]) == forgotten
    assert store.people_of(forgotten.serials).tolist() == [-1]
    report = store.ingest(write("user_id,url", f"{CAT},a.com", *rows, "newcomer,a.com"))
    assert report.skipped == {"forgotten person": 3}
    assert not any(trace in contents.everything(folder) for trace in traces)
    assert contents.browsing(store, folder, BOB) == [{"host:a.com"}]
    assert contents.person(store, "newcomer") == 3


def test_forget_refuses_an_id_that_names_nobody(store):
    with pytest.raises(InputError, match="number 2"):
        store.forget([ANN, "NULL"])
    assert store.summary().forgotten_ids == 0


def test_a_copy_is_a_store_on_which_erasures_can_be_replayed(store, folder, write, tmp_path):
    store.ingest(write("user_id,host", f"{ANN},a.com", f"{BOB},b.com"))
    store.copy_to(tmp_path / "copy")
    assert contents.state(tmp_path / "copy") == contents.state(folder)
    store.forget([ANN])
    copy = LogStore(tmp_path / "copy")
    assert copy.adopt_erasures(store) == store.forget([ANN])
    assert contents.browsing(copy, tmp_path / "copy", ANN, BOB) == [set(), {"host:b.com"}]


def test_work_can_be_sent_elsewhere_and_run_twice(store, folder, write):
    def parallel_map(work, parts):
        for sent in (pickle.dumps((work, part)) for part in parts):
            for _ in range(2):
                received, part = pickle.loads(sent)
                result = pickle.dumps(received(part))
            yield pickle.loads(result)

    logs = [write("user_id,host", f"{ANN},{host}") for host in ("a.com", "b.com")]
    assert store.ingest(logs, parallel_map=parallel_map, progress=lambda stage, done: None).people == 1
    assert contents.browsing(store, folder, ANN) == [{"host:a.com", "host:b.com"}]


def test_a_missing_newer_or_damaged_store_is_named(store, folder, write, tmp_path):
    store.ingest(write("user_id,host", f"{ANN},a.com"))
    with pytest.raises(StateError, match="no log store"):
        LogStore(tmp_path)
    [part] = folder.rglob("*.rows.parquet")
    whole = part.read_bytes()
    for damage in (b"", whole[:4] + b"\xff" * 60 + whole[64:], whole[:-200] + b"\xff" * 150 + whole[-50:]):
        part.write_bytes(damage)
        with pytest.raises(StateError, match="missing or damaged"):
            store.vocabulary(1)
    with closing(sqlite3.connect(folder / "logs.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StateError, match="newer Sidelight"):
        LogStore(folder)
    (folder / "logs.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(StateError, match="damaged"):
        LogStore(folder)


def test_matching_needs_no_table_engine(folder):
    script = f"""
import sys
from collator_service.logs.store import LogStore
store = LogStore({str(folder)!r})
store.identifiers(0, 1, opaque=True), store.people_of([1]), store.summary(), store.expire()
assert not {{"duckdb", "pyarrow", "scipy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
