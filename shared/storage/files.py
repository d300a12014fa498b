"""Files that are whole or absent, readable by their owner only, and not left behind by a kill.

A draft is locked for as long as its writer lives. Whoever next makes a draft in the same folder deletes the
unlocked ones, since they may hold people who have been erased in the meantime.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from shared.errors import InputError, StateError
from shared.progress import Progress, silent
from shared.runtime.resources import Shortage, shortage

DRAFT_PREFIX, DRAFT_SUFFIX = ".sidelight-", ".part"


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a mode-0600 file that takes the place of `path` only if the block ends without an error."""
    _refuse_all_but_files(path)
    target = path.resolve() if path.exists() else path  # or a link's target would keep the old content
    try:
        with _draft(target.parent) as (file, draft):
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        if shortage(error) == Shortage.DISK or DRAFT_PREFIX in str(error.filename):
            error.filename = str(path)
        raise
    sync(target.parent)


def check_writable(path: Path) -> None:
    """Raise InputError unless a file can be written at `path`. Call it before the work, not after."""
    _refuse_all_but_files(path)
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or name another.")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError:
        raise InputError(f"The folder {path.parent} cannot be written to. Name another.") from None


def write_private(path: Path, content: bytes) -> None:
    """Replace `path` with a mode-0600 file that holds `content`."""
    with replacing(path) as file:
        file.write(content)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A mode-0700 folder, in `parent` or the system's temporary folder, that ends with the block."""
    with _draft(parent or _temporary_folder()) as (_, draft):
        _folder_of(draft).mkdir(mode=0o700)
        yield _folder_of(draft)


def clear_drafts(folder: Path) -> None:
    """Delete the drafts and scratch folders that this user's killed processes left in `folder`."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*{DRAFT_SUFFIX}"):
        with suppress(OSError):  # in use, or gone
            if draft.lstat().st_uid == os.geteuid():
                with draft.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    _discard(draft)


def clear_temporary_drafts() -> None:
    """`clear_drafts` where `scratch_folder` works by default."""
    clear_drafts(_temporary_folder())


class BusyError(StateError):
    """Another process holds a lock."""


@contextmanager
def locked(
    path: Path, *, busy: str | None = None, holder: str = "", progress: Progress = silent
) -> Iterator[None]:
    """Hold a lock that a killed process gives up. Wait for it, or raise BusyError(`busy`) if given.

    `holder` names this process to those that wait, as in "Waiting for `collator ingest` to finish".
    """
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if busy:
                raise BusyError(busy) from None
            progress(f"Waiting for {path.read_text() or 'another command or job'} to finish", 0)
            fcntl.flock(file, fcntl.LOCK_EX)
        with suppress(OSError):  # a full disk must not stop the command that would free it
            file.truncate()
            file.write(holder.encode())
        yield


def sync(path: Path) -> None:
    """Flush a file, or a directory's entries, to the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def _draft(folder: Path) -> Iterator[tuple[IO[bytes], Path]]:
    clear_drafts(folder)
    while True:
        handle, name = tempfile.mkstemp(DRAFT_SUFFIX, DRAFT_PREFIX, folder)
        with os.fdopen(handle, "w+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                if Path(name).exists():  # another process may have cleared it before it was locked
                    yield file, Path(name)
                    return
            finally:
                _discard(Path(name))


def _refuse_all_but_files(path: Path) -> None:
    if path.exists() and not path.is_file():  # as root, a rename would replace even /dev/null
        raise InputError(f"{path} is a folder or a device. Give the name of a file.")


def _temporary_folder() -> Path:
    return Path(tempfile.gettempdir())


def _folder_of(draft: Path) -> Path:
    return draft.with_suffix(".scratch")


def _discard(draft: Path) -> None:
    shutil.rmtree(_folder_of(draft), ignore_errors=True)
    draft.unlink(missing_ok=True)
