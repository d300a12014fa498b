"""Ways to strike a running pair, and to see what is left."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from shared import conditions
from shared.harness.pairs import free_port
from shared.storage import sqlite
from shared.storage.files import DRAFT_PREFIX

WAIT_SECONDS = 240
"""Only a test that is about to fail waits this long."""
POLL_SECONDS = 0.03
QUICK = ("--trials", "1")
BIN = Path(sys.executable).parent

needs_proc = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs Linux's /proc")


def wait_for(condition, *processes):
    """The first true value of `condition`. Fails at once if one of `processes` ends first."""
    for _ in range(int(WAIT_SECONDS / POLL_SECONDS)):  # counted, so that a suspended machine loses no time
        if value := condition():
            return value
        for process in processes:
            assert process.poll() is None, process.communicate()
        time.sleep(POLL_SECONDS)
    raise AssertionError("waited in vain")


class Traps:
    """The points of `traps/sitecustomize.py`, for processes that have `environment`."""

    def __init__(self, folder):
        self.folder = folder
        path = [str(Path(__file__).parent / "traps"), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = {"PYTHONPATH": os.pathsep.join(path), "TRAPS": str(folder)}

    def arm(self, *points):
        for point in points:
            (self.folder / point).touch()

    def caught(self, point, *processes):
        """Wait until a process is held at `point`, and return its ID."""
        return int(wait_for(lambda: next(self.folder.glob(f"{point}.*"), None), *processes).suffix[1:])

    def release(self, point="*"):
        for held in [*self.folder.glob(f"{point}.*"), *self.folder.glob(point)]:
            held.unlink(missing_ok=True)


class Relay:
    """A TCP relay on loopback, whose connections can be cut, and slowed to `rate` bytes a second each way."""

    def __init__(self, port, rate=None):
        self.rate = rate
        self._listener, self._open = socket.create_server(("127.0.0.1", 0)), []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = 0
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def cut(self):
        while self._open:
            with self._open.pop() as end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._open.append(self._listener)
        self.cut()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._open += ends
                self.connections += 1
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while content := source.recv(4096 if self.rate else 65_536):
                time.sleep(len(content) / self.rate if self.rate else 0)
                sink.sendall(content)


@contextmanager
def full_disk(folder):
    """Take every free byte of the small file system at `folder`, and any that is freed during the block."""
    assert folder.is_mount()
    over = threading.Event()

    def fill():
        with suppress(OSError), (folder / "filler").open("ab", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass

    def keep_full():
        while not over.wait(0.01):
            fill()

    fill()
    (filling := threading.Thread(target=keep_full)).start()
    try:
        yield
    finally:
        over.set()
        filling.join()
        (folder / "filler").unlink()


@contextmanager
def acting_as(party):
    """Put a party's conditions in force in this process, whose calls cost less than a command."""
    before = conditions.current()
    conditions.unsafe_override(party.conditions)
    try:
        yield
    finally:
        conditions.unsafe_override(before)


@contextmanager
def started(command, **options):
    """A process that is killed, if need be, when the block ends."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def plain_environment():
    """For the installed commands, with no test conditions, settings or proxy."""
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith("SIDELIGHT_") and "proxy" not in k.lower()
    }
    return kept | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def free_address():
    return f"127.0.0.1:{free_port()}"


def descendants(pid):
    found = set()
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread has ended
            found.update(map(int, listed.read_text().split()))
    return found.union(*map(descendants, found))


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class Footprint(NamedTuple):
    megabytes: float
    threads: int
    files: int

    def __str__(self):
        return f"{self.megabytes:.1f} MB, {self.threads} threads, {self.files} open files"


def footprint(pid):
    """Resident memory, threads and open files."""
    process = Path(f"/proc/{pid}")
    pages = int((process / "statm").read_text().split()[1])
    threads, files = (len(list((process / name).iterdir())) for name in ("task", "fd"))
    return Footprint(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, threads, files)


def draws(state):
    """Each person's cohort and the moment of the draw, which a second draw would change under any seed."""
    with sqlite.transaction(state / "editions.db") as db:
        return {
            person: tuple(rest) for person, *rest in db.execute("SELECT person, cohort, drawn FROM draws")
        }


def events(log, name=None):
    lines = [line for line in log.read_text().split("\n")[:-1] if line.startswith("{")]
    return [event for event in map(json.loads, lines) if name in (None, event["event"])]


def everything_in(folder):
    """Unlike `rglob`, this bears with folders that vanish meanwhile."""
    return [Path(at, name) for at, folders, files in os.walk(folder) for name in folders + files]


def leftovers(folder):
    """Drafts, scratch folders, uploads and results."""
    names = (DRAFT_PREFIX, "sidelight-", "scratch", "upload", "result")
    return [path for path in everything_in(folder) if path.name.startswith(names)]


def damaged_databases(folder):
    databases = [path for path in everything_in(folder) if path.suffix in (".db", ".sqlite")]
    return [path for path in databases if not sqlite.is_sound(path)]


def factors(model):
    """What two runs under the same seeds must agree on, bit for bit."""
    with np.load(model) as arrays:
        return [arrays[n].tobytes() for n in ("customer_ids", "item_ids", "customer_factors", "item_factors")]
