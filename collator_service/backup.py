"""Backup and restore.

A plain copy of an old state would undo later erasures and draw people a second time. So a restore takes
the logs from the backup, and keeps what survives of the draws, erasures and partners made since.
"""

import shutil
import sqlite3
import tarfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from collator_service.editions.ledger import Ledger
from collator_service.editions.upkeep import Editions, identified_people
from collator_service.jobs.queue import Queue
from collator_service.logs.store import LogStore
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from collator_service.rights import erase_traces
from collator_service.state import FORMAT, State
from shared import database
from shared.errors import InputError, StateError
from shared.files import replacing, sync
from shared.state import SETTINGS, STAMP, locked


@dataclass(frozen=True)
class Restored:
    kept_draws: bool
    """Whether the draws and erasures made since the backup survived."""
    kept_partners: bool
    """Whether the invites, revocations and caps since the backup survived."""


def back_up(state: State, out: Path) -> None:
    """Write one moment of the state, without uploads or results. The server may be running."""
    with locked(state.lock("backup")):
        _clear_drafts(state)
        with TemporaryDirectory(dir=state.root, prefix="draft-") as folder:
            copy = State(Path(folder))
            copy.partners.mkdir(mode=0o700)
            for name in (STAMP, SETTINGS, state.authority.name):
                if (state.root / name).exists():
                    shutil.copy(state.root / name, copy.root)
            database.copy(state.registry, copy.registry)
            # Caches and draws go before the logs, so that they name nobody whom the copied logs lack.
            for partner in Registry(copy).all():
                if (cache := Matches(state.partners / partner.id)).path.exists():
                    partner.folder.mkdir(mode=0o700)
                    database.copy(cache.path, Matches(partner.folder).path)
            with locked(state.lock("editions")):
                database.copy(state.editions, copy.editions)
                LogStore(state.logs).copy_to(copy.logs)
            with replacing(out) as file, tarfile.open(fileobj=file, mode="w") as archive:
                archive.add(copy.root, ".")


def restore(state: State, source: Path) -> Restored | None:
    """Returns None if it only completed a restore that had been interrupted."""
    state.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        locked(state.lock("server"), busy="Stop `collator serve` before a restore."),
        locked(state.lock("backup")),
    ):
        result = None
        if not state.restored.exists():
            FORMAT.exists(state.root)  # refuses an agent's directory, or a newer release's
            _clear_drafts(state)
            with TemporaryDirectory(dir=state.root, prefix="draft-") as folder:
                draft = State(Path(folder) / "state")
                _unpack(source, draft, state)
                result = Restored(
                    kept_partners=_keep_partners(state, draft), kept_draws=_keep_draws(state, draft)
                )
                for path in draft.root.rglob("*"):
                    sync(path)
                draft.root.rename(state.restored)
        _move_into_place(state)
    return result


def _unpack(source: Path, draft: State, live: State) -> None:
    try:
        with tarfile.open(source) as archive:
            archive.extractall(draft.root, filter="data")
    except tarfile.TarError:
        raise InputError(f"{source} is not a collator's backup, or it is damaged.") from None
    if not (
        FORMAT.exists(draft.root) and database.is_sound(draft.registry) and database.is_sound(draft.editions)
    ):
        raise InputError(f"{source} is not a whole backup of a collator.")
    if live.authority.exists() and live.authority.read_bytes() != draft.authority.read_bytes():
        raise StateError(
            f"{live.root} belongs to another collator than the backup. Restore into a new directory."
        )
    for folder in draft.root.rglob("*/"):
        if folder.is_dir():
            folder.chmod(0o700)
    if (live.root / SETTINGS).exists():
        (draft.root / SETTINGS).unlink(missing_ok=True)


def _keep_partners(live: State, draft: State) -> bool:
    survives = database.is_sound(live.registry)
    if survives:
        database.copy(live.registry, draft.registry)
    registry, queue = Registry(draft), Queue(draft)
    registry.sweep()
    for job in queue.unfinished():
        queue.close(job)
    for partner in registry.all():
        Matches(partner.folder).create()
        if database.is_sound((current := Matches(live.partners / partner.id)).path):
            Matches(partner.folder).raise_total(current.matched_total())
    return survives


def _keep_draws(live: State, draft: State) -> bool:
    """Draws are filed under people's numbers, so they survive only together with the directory of people."""
    ledger, ledger_survives = Ledger(draft.editions), database.is_sound(live.editions)
    if ledger_survives:
        database.copy(live.editions, draft.editions)
    blocked, kept = [], False
    with suppress(StateError, sqlite3.DatabaseError, OSError):
        logs = LogStore(live.logs)
        blocked = logs.blocked()
        if ledger_survives:
            ledger.merge(
                (absorbed, survivor) for _, absorbed, survivor in logs.merges(ledger.caught_up().merges)
            )
            ledger.hold(identified_people(logs))
            kept = True
    if not kept:
        ledger.discard()
    erase_traces(draft, LogStore(draft.logs).forget_digests(blocked))
    if not kept:
        Editions(draft).prepare(0)
    return kept


def _move_into_place(state: State) -> None:
    """Safe to repeat: each entry leaves `restored` only by taking its place."""
    for entry in sorted(state.restored.iterdir()):
        target = state.root / entry.name
        if entry.suffix == ".lock":
            entry.unlink()
            continue
        if target.is_dir():
            shutil.rmtree(target)
        for journal in state.root.glob(f"{entry.name}-*"):
            journal.unlink()
        entry.replace(target)
    state.restored.rmdir()
    state.root.chmod(0o700)
    sync(state.root)


def _clear_drafts(state: State) -> None:
    for draft in state.root.glob("draft-*"):
        shutil.rmtree(draft)
