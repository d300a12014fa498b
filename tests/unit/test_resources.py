"""A command on a machine that limits it, runs short, or is told to stop."""

import os
import signal
import subprocess
import sys
import time

import pytest

from shared.errors import InputError, StateError
from shared.runtime import resources
from shared.runtime.resources import Shortage, shortage
from shared.storage import sqlite

GIB = 2**30


@pytest.mark.parametrize(
    ("memberships", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": GIB}, 3, GIB),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000", "a/memory.max": GIB}, 1, GIB),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        (
            "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": 400, "cpu/cpu.cfs_period_us": 100, "memory/memory.limit_in_bytes": GIB},
            4,
            GIB,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64, None),
    ],
    ids=["container", "service in a slice", "no limit", "version 1", "version 1 without a limit"],
)
def test_the_limits_of_a_control_group_hold(tmp_path, monkeypatch, memberships, files, cores, memory):
    for name, text in {"memberships": memberships, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(resources, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert resources.cores.__wrapped__() == cores
    assert resources.memory.__wrapped__() == (
        memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    )


def test_a_users_text_is_never_taken_for_a_shortage():
    text = "No space left on device"
    errors = KeyError(text), InputError(text), StateError(text), FileNotFoundError(2, "No such file", text)
    assert [shortage(error) for error in errors] == [None] * 4
    assert shortage(RuntimeError(f"IO Error: {text}")) == Shortage.DISK


def command(body):
    script = f"""
import os, resource, threading, time
from pathlib import Path
from shared import errors
from shared.cli import console
from shared.storage import sqlite
def main():
{body}
console.run(main)
"""
    return subprocess.Popen([sys.executable, "-c", script], text=True, stdout=-1, stderr=-1)


def test_a_lack_of_memory_is_not_blamed_on_a_file():
    process = command("""
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    try:
        bytes(2**31)
    except MemoryError:
        raise errors.StateError("The file is damaged.") from None""")
    assert (process.communicate()[1], process.returncode) == (f"Error: {Shortage.MEMORY.value}\n", 1)


@pytest.mark.parametrize("spare", [0, 1, 2])
def test_a_lack_of_descriptors_is_not_blamed_on_a_database(tmp_path, spare):
    sqlite.create(tmp_path / "db", "CREATE TABLE t (x)")
    process = command(f"""
    resource.setrlimit(resource.RLIMIT_NOFILE, (os.dup(0) + 1 + {spare},) * 2)
    sqlite.is_sound(Path({str(tmp_path / "db")!r}))""")
    assert (process.communicate()[1], process.returncode) == (f"Error: {Shortage.FILES.value}\n", 1)


@pytest.mark.parametrize(
    "work",
    [
        "import hashlib; hashlib.pbkdf2_hmac('sha256', b'', b'', 10**9)",
        "threading.Thread(target=time.sleep, args=[600]).start(); time.sleep(600)",
        "try: time.sleep(600)\n    except KeyboardInterrupt: raise RuntimeError('Query interrupted')",
    ],
    ids=["in native code", "with a stuck thread", "wrapped by a library"],
)
def test_ctrl_c_ends_a_command_without_a_traceback(work):
    with command(f"    print(flush=True)\n    {work}") as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=30)[1], process.returncode) == ("", 130)
        finally:
            process.kill()


@pytest.mark.parametrize("package", ["collator_service", "store_agent"])
def test_ctrl_c_while_a_command_loads_gives_no_traceback(package):
    script = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, of: (event, *of[:1]) == ("import", "typer") and signal.raise_signal(2))
from {package}.cli import main
main()"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stderr, done.returncode) == ("", 130)
