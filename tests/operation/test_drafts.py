"""Files are whole or absent, and a killed writer's data goes with the next write."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.errors import InputError, StateError
from shared.storage import sqlite
from shared.storage.files import replacing, scratch_folder, write_private
from shared.storage.state_dir import STAMP, Format
from tests.operation.faults import started

WRITER = """
import sys, time
from pathlib import Path
from shared.storage.files import replacing, scratch_folder
folder = Path(sys.argv[1])
with replacing(folder / "monday") as file, scratch_folder(folder) as scratch:
    (scratch / "rows").write_text("private")
    file.write(b"private")
    file.flush()
    print(flush=True)
    time.sleep(600)
"""


def holders(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.read_bytes() == b"private"]


def test_drafts_are_spared_while_their_writer_lives_and_cleared_after(tmp_path):
    with started([sys.executable, "-c", WRITER, tmp_path]) as writer:
        writer.stdout.readline()
        write_private(tmp_path / "tuesday", b"")
        assert len(holders(tmp_path)) == 2
    write_private(tmp_path / "tuesday", b"")
    assert list(tmp_path.iterdir()) == [tmp_path / "tuesday"]


def test_writers_in_one_folder_do_not_clear_each_other(tmp_path):
    def write(number):
        with scratch_folder(tmp_path) as scratch, replacing(tmp_path / "file") as file:
            (scratch / "part").touch()
            file.write(bytes([number]) * 100)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(100)))
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]
    assert len(set((tmp_path / "file").read_bytes())) == 1


def test_a_link_is_followed_so_that_its_target_keeps_no_old_content(tmp_path):
    (tmp_path / "target").write_bytes(b"private")
    (tmp_path / "link").symlink_to("target")
    write_private(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert not holders(tmp_path)


def test_errors_name_the_file_that_was_asked_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe is a folder or a device"):
        write_private(tmp_path / "pipe", b"")
    with pytest.raises(FileNotFoundError) as error:
        write_private(tmp_path / "missing" / "file", b"")
    assert error.value.filename == str(tmp_path / "missing" / "file")


@pytest.mark.parametrize("content", [None, b"", b"no database" * 500])
def test_a_missing_empty_or_overwritten_database_is_not_sound(tmp_path, content):
    if content is not None:
        (tmp_path / "a.db").write_bytes(content)
    assert not sqlite.is_sound(tmp_path / "a.db")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_may_not_add_its_own_files_to_a_service_users_state(tmp_path):
    kind = Format("collator", 1, "collator init")
    kind.stamp(tmp_path)
    os.chown(tmp_path / STAMP, 4321, 4321)
    with pytest.raises(StateError, match="belongs to user 4321"):
        kind.require(tmp_path)
