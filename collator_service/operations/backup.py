"""Backup and restore.

A plain copy of an old state would undo later erasures and draw people a second time. So a restore takes
the logs from the backup, and keeps what survives of the draws, erasures and partners made since.
"""

import json
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from collator_service import journal
from collator_service.editions.builder import Editions, identified_people
from collator_service.editions.ledger import Ledger
from collator_service.jobs.queue import Queue
from collator_service.logs.options import DenyList
from collator_service.logs.storage.manifest import Manifest
from collator_service.logs.store import LogStore
from collator_service.operations.deletion import erase_traces
from collator_service.operations.upgrade import migrate, upgrade_state
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from collator_service.settings import CollatorSettings
from collator_service.state import FORMAT, State
from shared.errors import InputError, StateError
from shared.runtime.resources import shortage
from shared.storage import sqlite
from shared.storage.files import locked, replacing, scratch_folder, sync, write_private
from shared.storage.state_dir import SETTINGS, STAMP, DamagedStampError, contents

HISTORY = "backups.txt"
"""A random line for each backup. A state that lacks a backup's last line does not descend from it."""
LOSSES = "restore.json"
"""Records what an interrupted restore lost, so that the next one can report it."""


@dataclass(frozen=True)
class Restored:
    """What a restore was able to keep of the state that it replaced."""

    kept_draws: bool
    """Whether the draws and erasures made since the backup survived."""
    kept_partners: bool
    """Whether the invites, revocations and caps since the backup survived."""


def back_up(state: State, out: Path) -> None:
    """Write one moment of the state as a ZIP file, without uploads or results. The server may be running."""
    if out.resolve().is_relative_to(state.root.resolve()):
        raise InputError("A backup inside the state directory would be lost with it. Give another --out.")
    with locked(state.lock("backup")), replacing(out) as file, scratch_folder(state.root) as folder:
        write_private(state.root / HISTORY, "\n".join([*_history(state), secrets.token_hex(16)]).encode())
        _copy(state, State(folder))
        with zipfile.ZipFile(file, "w") as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(folder))


def restore(state: State, source: Path) -> Restored:
    """Restore a backup. Nothing in `state` changes until all that replaces it is on the disk."""
    with _alone_in(state):
        if state.restored.exists() and any((at / LOSSES).exists() for at in (state.restored, state.root)):
            _move_into_place(state)
        is_new = not contents(state.root)
        with scratch_folder(state.root) as folder:
            draft = State(folder)
            _unpack(source, draft)
            # What is kept must be newer than the backup: a stale standby would bring revoked stores back.
            if not is_new and _history(draft)[-1] not in _history(state):
                raise StateError(
                    f"{state.root} holds other files, another collator, or a state from before this backup. "
                    "Restore into a new directory."
                )
            upgrade_state(draft)
            migrate(state, sqlite.is_sound)  # what is kept of an older state must be in today's format too
            _keep_denials(state, draft)
            kept = {"kept_partners": _keep_partners(state, draft), "kept_draws": _keep_draws(state, draft)}
            earlier = json.loads((state.root / LOSSES).read_bytes()) if (state.root / LOSSES).exists() else {}
            result = Restored(**{name: now and earlier.get(name, True) for name, now in kept.items()})
            write_private(draft.root / LOSSES, json.dumps(asdict(result)).encode())
            for name in (SETTINGS, HISTORY, journal.FILE):
                if (state.root / name).exists():
                    (draft.root / name).unlink(missing_ok=True)
            for path in [*draft.root.rglob("*"), draft.root]:
                sync(path)
            draft.root.rename(state.restored)
        sync(state.root)
        _move_into_place(state)
        (state.root / LOSSES).unlink()
    return result


def _copy(state: State, copy: State) -> None:
    copy.partners.mkdir(mode=0o700)
    for name in (STAMP, SETTINGS, HISTORY, journal.FILE, state.authority.name):
        if (state.root / name).exists():
            shutil.copy(state.root / name, copy.root)
    sqlite.copy(state.registry, copy.registry)
    # Caches and draws go before the logs, so that they name nobody whom the copied logs have yet to meet.
    for partner in Registry(copy).all():
        if (cache := Matches(state.partners / partner.id)).path.exists():
            partner.folder.mkdir(mode=0o700)
            sqlite.copy(cache.path, Matches(partner.folder).path)
    with locked(state.lock("editions")):
        sqlite.copy(state.editions, copy.editions)
        LogStore(state.logs).copy_to(copy.logs)


@contextmanager
def _alone_in(state: State) -> Iterator[None]:
    """Keep other commands out. A draw, erasure or revocation during a restore would be lost."""
    with suppress(DamagedStampError):
        FORMAT.exists(state.root)  # refuses an agent's directory, or a newer release's
    state.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    locks = [*map(state.lock, ("backup", "editions", "revoke")), *state.logs.glob("*.lock")]
    with ExitStack() as stack:
        stack.enter_context(locked(state.lock("server"), busy="Stop `collator serve` before a restore."))
        for lock in locks:
            stack.enter_context(locked(lock, busy="Another `collator` command is running. Let it end first."))
        yield


def _unpack(source: Path, draft: State) -> None:
    unusable = InputError(f"{source} is not a collator's backup, or it is damaged. Try an earlier one.")
    try:
        with zipfile.ZipFile(source) as archive:
            if HISTORY not in archive.namelist():
                raise unusable
            archive.extractall(draft.root)  # checks each file's CRC, and keeps names inside the folder
    except (zipfile.BadZipFile, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        if shortage(error):
            raise
        raise unusable from None
    for path in draft.root.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    try:
        whole = FORMAT.exists(draft.root)
    except StateError as error:
        raise StateError(str(error).replace(str(draft.root), str(source))) from None
    if not (whole and all(map(sqlite.is_sound, (draft.registry, draft.editions, _directory(draft))))):
        raise unusable


def _keep_denials(live: State, draft: State) -> None:
    """Rows that were purged since the backup must not come back."""
    settings = CollatorSettings.load((live if (live.root / SETTINGS).exists() else draft).root)
    LogStore(draft.logs).purge(DenyList.of(settings), settings.retention_days)


def _keep_partners(live: State, draft: State) -> bool:
    survives = sqlite.is_sound(live.registry)
    if survives:
        sqlite.copy(live.registry, draft.registry)
    registry, queue = Registry(draft), Queue(draft)
    registry.sweep()
    LogStore(draft.logs).keep_tokens(registry.link_hosts())  # not those of stores revoked since
    for job in queue.unfinished():
        queue.close(job)
    for partner in registry.all():
        Matches(partner.folder).create()
        if sqlite.is_sound((current := Matches(live.partners / partner.id)).path):
            Matches(partner.folder).keep_counts(current)
    return survives


def _keep_draws(live: State, draft: State) -> bool:
    """Draws are filed under people's numbers, so they survive only together with the directory of people."""
    ledger, restored_logs = Ledger(draft.editions), LogStore(draft.logs)
    if ledger_survives := sqlite.is_sound(live.editions):
        sqlite.copy(live.editions, draft.editions)
    logs = LogStore(live.logs) if sqlite.is_sound(_directory(live)) else None
    if logs and ledger_survives:
        merges = logs.merges(ledger.caught_up().merges)
        ledger.merge((absorbed, survivor) for _, absorbed, survivor in merges)
        ledger.hold(identified_people(logs))
    else:
        ledger.discard()
    # The backup's own erasures too: it may have been taken in the middle of one.
    erase_traces(draft, restored_logs.adopt_erasures(logs))
    if not (kept := bool(logs and ledger_survives)):
        Editions(draft).prepare(0)
    return kept


def _move_into_place(state: State) -> None:
    """Move each entry of `restored` into the state. After an interruption, this can be repeated."""
    for entry in sorted(state.restored.iterdir()):
        if entry.suffix == ".lock":
            entry.unlink()
        else:
            _move(entry, state.root / entry.name)
    state.root.chmod(0o700)
    sync(state.root)
    state.restored.rmdir()


def _move(entry: Path, target: Path) -> None:
    if target.is_dir():
        shutil.rmtree(target)
    for suffix in ("wal", "shm"):
        target.with_name(f"{target.name}-{suffix}").unlink(missing_ok=True)
    entry.replace(target)


def _history(state: State) -> list[str]:
    path = state.root / HISTORY
    return path.read_text(errors="replace").split() if path.exists() else []


def _directory(state: State) -> Path:
    return Manifest(state.logs).database
