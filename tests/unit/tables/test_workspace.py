import errno
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

from shared.tables import workspace as workspaces
from shared.tables.reading import open_table
from tests.unit.tables.samples import SOURCES


def test_duckdb_keeps_within_the_containers_limits_and_names_a_lack_of_memory(monkeypatch, save):
    monkeypatch.setattr(workspaces, "cores", lambda: 1)
    monkeypatch.setattr(workspaces, "memory", lambda: 50_000_000)
    with pytest.raises(OSError, match="memory") as caught, workspaces.workspace(10_000) as space:
        assert space.run("SELECT current_setting('threads')") == [(1,)]
        with open_table(space, save("who,what\na,b\n"), SOURCES) as table:
            table.scan(lambda rows: f"SELECT list(range) FROM {rows}, range(20000000)")
    assert caught.value.errno == errno.ENOMEM


OUT_OF_FILES = """
import os, resource, sys
from pathlib import Path
from shared.tables.reading import open_table
from shared.tables.workspace import workspace
from tests.unit.tables.samples import SOURCES

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
try:
    with workspace() as space, open_table(space, Path(sys.argv[1]), SOURCES) as table:
        held = []
        try:
            while True:
                held.append(os.open(os.devnull, os.O_RDONLY))
        except OSError:
            try:
                table.scan(lambda rows: f"FROM {rows}")
            finally:
                [*map(os.close, held)]
except OSError as error:
    print(error.errno)
"""


def test_a_lack_of_file_descriptors_is_not_called_damage(save):
    command = [sys.executable, "-c", OUT_OF_FILES, str(save("who,what\na,b\n"))]
    assert subprocess.check_output(command, text=True) == f"{errno.EMFILE}\n"


ENDLESS = """
from shared.cli import console
from shared.tables.workspace import workspace

app = console.application("")

@app.command()
def query():
    with workspace() as space:
        report = lambda stage, done: print(space.folder, flush=True)
        space.run("SELECT max(hash(range)) FROM range(1000000000000)", report)

console.run(app)
"""


def test_ctrl_c_stops_a_query_without_a_traceback():
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            process.stdout.readline(), process.stdout.readline()
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in errors) == (128 + signal.SIGINT, False)
