"""Nothing of a revoked store stays on the disk or comes back, whatever else is under way."""

import os
from contextlib import suppress

import pytest

from collator_service import Collator, Terms
from collator_service.logs.store import LogStore
from collator_service.partners.matches import Matches
from shared.storage.files import BusyError, locked
from tests.unit.logs import contents

TOKEN = "ab" * 32


@pytest.fixture
def collator(tmp_path):
    collator = Collator.init(tmp_path / "state", "127.0.0.1:7443")
    collator.invite("shop", tmp_path / "invite", Terms(link_host=("shop.com",)))
    return collator


def test_a_job_that_keeps_writing_does_not_keep_the_folder_alive(collator, monkeypatch):
    (folder,) = collator.state.partners.iterdir()
    (folder / "job").mkdir()
    rmdir, written = os.rmdir, []

    def write_first(*arguments, **options):
        for path in (folder / "job" / "steps", folder / "job.lock"):
            written.append(path)
            with suppress(FileNotFoundError):
                path.touch()
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", write_first)
    collator.revoke("shop")
    assert written
    assert list(collator.state.partners.iterdir()) == []


def test_a_revocation_cannot_come_between_a_new_invite_and_its_folder(collator, tmp_path, monkeypatch):
    def revoke_now(matches):
        with locked(collator.state.lock("revoke"), busy="It has to wait."):
            pass

    monkeypatch.setattr(Matches, "create", revoke_now)
    with pytest.raises(BusyError):
        collator.invite("shop", tmp_path / "again", again=True)


def test_an_ingest_that_began_before_a_revocation_keeps_no_token(collator, tmp_path, monkeypatch):
    (log := tmp_path / "log.csv").write_text(f"user_id,url\nann,https://shop.com/?sl_id={TOKEN}\n")
    ingest, tokens = LogStore.ingest, []

    def revoke_first(*arguments, **options):
        collator.revoke("shop")
        report = ingest(*arguments, **options)
        tokens.extend(contents.table(collator.state.logs, "tokens"))
        return report

    monkeypatch.setattr(LogStore, "ingest", revoke_first)
    collator.ingest(log)
    assert len(tokens) == 1
    assert bytes.fromhex(TOKEN) not in contents.everything(collator.state.logs)
