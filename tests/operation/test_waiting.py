"""How long a command waits, and that it says so."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from collator_service import Collator
from shared.errors import UnreachableError
from shared.storage.files import locked
from shared.wire.invite import Invite
from store_agent.partnership import client, outbound
from store_agent.partnership.settings import AgentSettings
from tests.operation.faults import free_address


def test_patience_runs_from_the_first_failure(tmp_path, monkeypatch):
    Collator.init(tmp_path / "state", free_address()).invite("store", tmp_path / "invite")
    invite, pauses, settings = Invite.read(tmp_path / "invite"), [], AgentSettings(patience_seconds=10)
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=lambda: sum(pauses), sleep=pauses.append))
    with client.Client(invite, settings) as calls:
        calls._received(outbound.nothing())
        pauses.append(3600)  # the store hashes its customers
        with pytest.raises(UnreachableError):
            calls.ask("Hello", outbound.versions())
    assert 10 < sum(pauses[1:]) <= 10 + client.LONGEST_PAUSE_SECONDS


def test_a_command_says_that_it_waits_for_a_lock(tmp_path):
    stages = []
    with ExitStack() as first:

        def progress(stage, done):
            stages.append(stage)
            first.close()

        first.enter_context(locked(tmp_path / "lock", progress=progress))
        assert stages == []
        with locked(tmp_path / "lock", progress=progress):
            assert stages == ["Waiting for another command or job to finish"]
