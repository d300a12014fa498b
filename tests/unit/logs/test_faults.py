"""Writers that fail, are killed or run side by side."""

import os
import queue
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from collator_service.logs.storage import manifest, signals
from collator_service.logs.store import LogStore
from shared.errors import InputError
from shared.recipe.options import Signal
from tests.unit.logs import contents

KILLED_AT = """
import os, signal, sys
from collator_service.logs import store
from collator_service.logs.storage import identifiers, manifest

def die(*arguments):
    if {when}:
        os.kill(os.getpid(), signal.SIGKILL)

logs = store.LogStore(sys.argv[1])
revision = logs.revision()
{where} = die
logs.{command}
"""


@pytest.fixture
def folder(store, write, tmp_path):
    store.ingest(write("user_id,host", "ann,only-ann.com", "bob,a.com"))
    return tmp_path / "logs"


def kill(folder, command, where, when="True"):
    script = KILLED_AT.format(command=command, where=where, when=when)
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    "where", ["identifiers.record_rows", "manifest.sync"], ids=["staged", "all but committed"]
)
def test_a_killed_ingest_leaves_the_store_as_it_was(store, folder, write, where):
    before, log = contents.state(folder), write("user_id,host", "bob,b.com", "cat,b.com")
    kill(folder, f"ingest({str(log)!r})", where)
    assert contents.state(folder)[1] != before[1]
    assert contents.browsing(store, folder, "bob", "cat") == [{"host:a.com"}, set()]
    store.expire()
    assert contents.state(folder) == before
    assert store.ingest(log).rows == 2


def test_a_forget_killed_after_its_commit_is_finished_by_the_next_writer(store, folder):
    ann = contents.person(store, "ann")
    kill(folder, "forget(['ann'])", "manifest.Manifest._sweep", when="logs.revision() > revision")
    assert store.population() == 1 and b"only-ann" in contents.everything(folder)
    assert store.forget(["ann"]).people == [ann]
    assert b"only-ann" not in contents.everything(folder)


def test_one_bad_file_keeps_out_the_good_ones_too(store, folder, write):
    before = contents.state(folder)
    with pytest.raises(InputError, match=r"rounded\.csv.*lost digits"):
        store.ingest(
            [
                write("user_id,host", "cat,b.com"),
                write("user_id,host", "1.23457E+15,a.com", name="rounded.csv"),
            ]
        )
    assert contents.state(folder) == before


def test_a_write_that_the_system_refuses_leaves_the_store_as_it_was(store, folder, write):
    log = write("user_id,query", *(f"ann,{n * 7919:x} {n**5:x}" for n in range(20_000)))
    before = contents.state(folder)
    script = """
import resource, sys
from collator_service.logs.store import LogStore
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    LogStore(sys.argv[1]).ingest(sys.argv[2])
except OSError:
    sys.exit(7)
"""
    assert subprocess.run([sys.executable, "-B", "-c", script, folder, log]).returncode == 7
    assert contents.state(folder) == before


def test_too_few_file_descriptors_are_never_called_damage(folder, write):
    script = """
import os, resource, sys
from collator_service.logs.store import LogStore
store = LogStore(sys.argv[1])
store.vocabulary(1), store.forget(["ann"]), store.ingest(sys.argv[2])
used, (_, most) = len(os.listdir("/dev/fd")), resource.getrlimit(resource.RLIMIT_NOFILE)
for spare in range(6):
    resource.setrlimit(resource.RLIMIT_NOFILE, (used + spare, most))
    for work in (lambda: store.vocabulary(1), lambda: store.ingest(sys.argv[3])):
        try:
            work()
        except OSError as error:
            print(error)
"""
    logs = [write("user_id,host", f"cat,{host}") for host in ("b.com", "c.com")]
    said = subprocess.run(
        [sys.executable, "-c", script, folder, *logs], check=True, capture_output=True, text=True
    )
    assert {"Too many" in line for line in said.stdout.splitlines()} == {True}


def test_a_reader_whose_file_is_deleted_starts_again(store, folder, monkeypatch):
    fetch = signals.Snapshot._fetch

    def overtaken(snapshot, query):
        store.forget(["ann"])
        return fetch(snapshot, query)

    people, vocabulary = [contents.person(store, raw) for raw in ("ann", "bob")], store.vocabulary(1)
    monkeypatch.setattr(signals.Snapshot, "_fetch", overtaken)
    assert store.browsing(people, vocabulary)[Signal.HOST].sum(axis=1).tolist() == [0, 1]


def test_a_copy_that_is_overtaken_holds_the_later_moment_only(store, folder, tmp_path, monkeypatch):
    copy = manifest.shutil.copy

    def overtaken(file, target):
        copied = copy(file, target)
        store.forget(["ann"])
        return copied

    monkeypatch.setattr(manifest.shutil, "copy", overtaken)
    store.copy_to(tmp_path / "copy")
    assert contents.state(tmp_path / "copy") == contents.state(folder)


def test_a_forget_says_what_it_waits_for_and_erases_what_that_stored(store, folder, write):
    said, forgetting = queue.Queue(), []

    def meanwhile(stage, done):
        if not forgetting:
            forgetting.append(thread.submit(store.forget, ["cat"], progress=lambda stage, _: said.put(stage)))
            assert said.get(timeout=60) == f"Waiting for `collator ingest` (process {os.getpid()}) to finish"

    with ThreadPoolExecutor(1) as thread:
        store.ingest(write("user_id,host", "cat,only-cat.com"), progress=meanwhile)
    assert len(forgetting[0].result().people) == 1
    assert b"only-cat" not in contents.everything(folder)


def test_writers_take_turns_and_nobody_else_waits(store, folder, write):
    logs = [write("user_id,host", f"cat,{n}.example", f"new{n},a.com") for n in range(3)]

    def meanwhile(stage, done):
        store.expire()
        assert store.population() == 2

    store.ingest(logs[0], progress=meanwhile)
    with ThreadPoolExecutor(3) as threads:
        work = [threads.submit(LogStore(folder).ingest, log) for log in logs]
        assert [done.result().rows for done in work] == [0, 2, 2]
    assert store.population() == 6
    assert len(contents.browsing(store, folder, "cat")[0]) == 3
