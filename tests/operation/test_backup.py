"""Backup and restore: whatever is restored, nobody is drawn twice or comes back from erasure unannounced."""

import itertools
import json
import os
import resource
import shutil
import stat
import subprocess
import zipfile
from contextlib import ExitStack, suppress

import pyarrow as pa
import pytest

from collator_service import Collator, Terms
from collator_service.editions.builder import identified_people
from collator_service.logs.store import LogStore
from collator_service.operations.backup import Restored
from shared import harness
from shared.errors import InputError, StateError
from shared.identity import identifier
from shared.runtime.resources import Shortage, shortage
from shared.storage.files import locked
from tests.operation.faults import (
    BIN,
    draws,
    factors,
    footprint,
    leftovers,
    needs_proc,
    plain_environment,
    started,
)

EARLY, LATE = "customer00007@example.com", "late0001@example.com"


def draws_by_identifier(state):
    drawn = draws(state)
    return {key: drawn[p] for key, p in identified_people(LogStore(state / "logs")) if p in drawn}


def partners(collator):
    return [partner.name for partner in collator.status().partners]


def files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A backup of 120 people. Since then: ten newcomers, two erasures, a revocation and an invite."""
    folder = tmp_path_factory.mktemp("history")
    collator = Collator.init(folder / "state", "127.0.0.1:7443")
    collator.ingest([harness.write_sample(folder / "early", people=120).logs])
    collator.refresh()
    collator.invite("revoked since", folder / "invite")
    collator.backup(folder / "backup.zip")

    late = harness.write_sample(folder / "late", people=10).logs
    late.write_text(late.read_text().replace("customer0", "late"))
    collator.ingest([late])
    assert collator.forget([EARLY, LATE]) == 2
    collator.revoke("revoked since")
    collator.invite("invited since", folder / "invite")
    return folder


@pytest.fixture
def state(history, tmp_path):
    return shutil.copytree(history / "state", tmp_path / "state")


@pytest.fixture
def backup(history):
    return history / "backup.zip"


def test_a_restore_does_not_bring_back_a_revoked_stores_tokens(state, tmp_path):
    collator, host = Collator(state), "shop.example.org"
    collator.invite("linked", tmp_path / "invite", Terms(link_host=(host,)))
    collator.ingest(pa.table({"user_id": ["panel-1"], "url": [f"https://{host}/?sl_id={'ab' * 32}"]}))
    assert LogStore(state / "logs").link_tokens([host])
    collator.backup(tmp_path / "backup.zip")
    collator.revoke("linked")
    Collator.restore(state, tmp_path / "backup.zip")
    assert not LogStore(state / "logs").link_tokens([host])


@pytest.mark.parametrize(("command", "whom"), [("forget", [EARLY]), ("revoke", "invited since")])
def test_an_erasure_deletes_the_copy_that_a_killed_backup_left(state, command, whom):
    (state / ".sidelight-killed.part").touch()
    shutil.copytree(state / "logs", state / ".sidelight-killed.scratch")
    getattr(Collator(state), command)(whom)
    assert not list(state.glob(".sidelight-*"))


def test_a_damaged_authority_is_named(state, tmp_path):
    (state / "authority.json").write_bytes(b"damaged")
    with pytest.raises(StateError, match=r"authority\.json is missing or damaged"):
        Collator(state).invite("store", tmp_path / "invite")


@pytest.mark.parametrize("lost", ["logs/parts/*", "format.json", "authority.json"])
def test_surviving_draws_erasures_and_partners_are_kept(history, state, backup, lost):
    before = draws_by_identifier(state)
    assert len(before) == 128
    for path in state.glob(lost):
        path.write_bytes(b"damaged")

    assert Collator.restore(state, backup) == Restored(kept_draws=True, kept_partners=True)
    collator = Collator(state)
    assert (collator.status().people, collator.status().epsilon) == (119, 5)
    assert partners(collator) == ["invited since"]
    assert not leftovers(state)

    if lost.startswith("logs"):
        Collator.restore(state, backup)  # draws that wait for their people outlast a second restore too
        collator.ingest([history / "late/logs.csv"])
        assert collator.status().people == 128
        assert draws_by_identifier(state) == before


@pytest.mark.parametrize(
    ("lost", "people", "kept_partners"),
    [("editions.db", 119, True), ("logs/logs.sqlite", 120, True), ("", 120, False)],
)
def test_lost_draws_are_announced_and_count_as_an_edition(state, backup, lost, people, kept_partners):
    (state / lost).write_bytes(b"damaged" * 1000) if lost else shutil.rmtree(state)
    assert Collator.restore(state, backup) == Restored(kept_draws=False, kept_partners=kept_partners)
    status = Collator(state).status()
    assert (status.people, status.edition.number, status.epsilon) == (people, 2, 10)
    assert partners(Collator(state)) == ["invited since" if kept_partners else "revoked since"]
    assert (identifier(EARLY) in draws_by_identifier(state)) == (people == 120)
    assert [path for path in [state, *state.rglob("*")] if path.stat().st_mode & 0o077] == []


def test_rows_purged_since_the_backup_stay_out(state, backup):
    with (state / "settings.toml").open("a") as settings:
        settings.write('deny_hosts = ["chess0.example.com"]\n')
    assert Collator(state).purge()
    Collator.restore(state, backup)
    assert Collator(state).settings.deny_hosts
    assert Collator(state).purge() == 0


def test_a_killed_restore_blocks_use_and_still_announces_its_losses_when_run_again(tmp_path, backup, traps):
    command = [BIN / "collator", "restore", "--state", tmp_path / "new", backup]
    traps.arm("restore")
    with started(command, env=plain_environment() | traps.environment) as restoring:
        traps.caught("restore", restoring)
    with pytest.raises(StateError, match="Run `collator restore` again"):
        Collator(tmp_path / "new")

    again = subprocess.run(command, env=plain_environment(), capture_output=True, text=True, check=True)
    assert "a new edition is counted" in again.stderr
    assert "The partners are as of the backup" in again.stderr
    status = Collator(tmp_path / "new").status()
    assert (status.people, status.edition.draws, status.epsilon) == (120, 120, 10)


def test_a_killed_backup_spares_the_last_one_and_leaves_nothing_after_the_next(state, tmp_path, traps):
    (out := tmp_path / "backup.zip").write_bytes(b"the last one")
    traps.arm("backup")
    command = [BIN / "collator", "backup", "--state", state, "--out", out]
    with started(command, env=plain_environment() | traps.environment) as copying:
        traps.caught("backup", copying)
    assert out.read_bytes() == b"the last one"
    assert leftovers(state)

    Collator(state).backup(out)
    assert not leftovers(tmp_path)
    assert stat.S_IMODE(out.stat().st_mode) == 0o600


def test_a_store_trains_the_same_model_after_a_restore(site, tmp_path):
    expected, state = factors(site.model), site.pair.collator_state
    site.collator.backup(tmp_path / "backup.zip")
    with pytest.raises(StateError, match="Stop `collator serve`"):
        Collator.restore(state, tmp_path / "backup.zip")
    site.pair.stop_collator()
    shutil.rmtree(state / "logs/parts")
    shutil.rmtree(state / "partners")

    assert Collator.restore(state, tmp_path / "backup.zip").kept_draws
    site.pair.start_collator()
    site.train()
    assert factors(site.model) == expected


def flipped(content):
    at = content.index(b"PAR1") + 100  # inside the log rows, which have no checksum of their own
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize("damage", [flipped, lambda content: content[:-5000], lambda content: b""])
def test_a_damaged_backup_changes_nothing(state, backup, tmp_path, damage):
    (tmp_path / "damaged.zip").write_bytes(damage(backup.read_bytes()))
    before = files(state)
    with pytest.raises(InputError, match="damaged"):
        Collator.restore(state, tmp_path / "damaged.zip")
    assert files(state) == before


def test_a_newer_releases_backup_is_refused(backup, tmp_path):
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(tmp_path / "newer.zip", "w") as new:
        for name in old.namelist():
            newer = name == "format.json" and json.dumps(json.loads(old.read(name)) | {"version": 99})
            new.writestr(name, newer or old.read(name))
    with pytest.raises(StateError, match=r"newer\.zip has format version 99.*Upgrade"):
        Collator.restore(tmp_path / "new", tmp_path / "newer.zip")


def test_only_a_new_directory_or_the_backups_own_is_restored_into(state, tmp_path):
    standby = shutil.copytree(state, tmp_path / "standby")
    Collator(state).backup(tmp_path / "later.zip")
    stranger = Collator.init(tmp_path / "stranger", "127.0.0.1:7443").state.root
    for name in ("logs", "restored"):
        (tmp_path / "home" / name).mkdir(parents=True)
        (tmp_path / "home" / name / "notes.txt").write_text("mine")
    for folder in (standby, stranger, tmp_path / "home"):
        before = files(folder)
        with pytest.raises(StateError, match="Restore into a new directory"):
            Collator.restore(folder, tmp_path / "later.zip")
        assert files(folder) == before


def test_a_restore_does_not_run_beside_an_erasure(state, backup):
    with locked(state / "logs/writer.lock"), pytest.raises(StateError, match="Let it end first"):
        Collator.restore(state, backup)


def test_a_backup_is_not_written_into_the_state(state):
    with pytest.raises(InputError, match="would be lost with it"):
        Collator(state).backup(state / "backup.zip")


@needs_proc
def test_too_few_descriptors_are_never_called_damage_and_lose_nothing(state, backup, tmp_path):
    before, limits = draws_by_identifier(state), resource.getrlimit(resource.RLIMIT_NOFILE)
    commands = [lambda: Collator(state).backup(tmp_path / "new.zip"), lambda: Collator.restore(state, backup)]
    for command in commands:
        for spare in itertools.count():
            with ExitStack() as taken:
                resource.setrlimit(resource.RLIMIT_NOFILE, (footprint(os.getpid()).files + 100, limits[1]))
                taken.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
                handles = []
                with suppress(OSError):
                    while True:
                        handles.append(taken.enter_context(open(os.devnull)))  # noqa: PTH123
                for handle in handles[:spare]:
                    handle.close()
                try:
                    result = command()
                    break
                except OSError as error:
                    assert shortage(error) == Shortage.FILES
        assert spare > 2
    assert result == Restored(kept_draws=True, kept_partners=True)
    assert draws_by_identifier(state).items() <= before.items()
