"""Certificates, results, caps and allowances under a clock that is briefly wrong, and as months pass."""

import shutil
import subprocess
import time
from contextlib import contextmanager

import grpc
import numpy as np
import pytest

from collator_service import Collator, Terms
from collator_service.jobs.queue import Queue
from collator_service.partners.authority import Authority
from collator_service.partners.cap import Cap
from collator_service.partners.registry import Registry
from collator_service.server import running
from shared.conditions import DAY
from store_agent.partnership.allowance import Allowance
from store_agent.partnership.state import AgentState

WRONG = pytest.mark.parametrize("days", [-100, 100])


@contextmanager
def shifted(days, clocks=("time",)):
    """Set the system's clock wrong."""
    with pytest.MonkeyPatch.context() as patch:
        for name in clocks:
            patch.setattr(time, name, lambda real=getattr(time, name): real() + days * DAY)
        yield


def later(days):
    """Let the days really pass."""
    return shifted(days, ("time", "monotonic"))


@pytest.fixture
def state(tmp_path):
    collator = Collator.init(tmp_path / "collator", "127.0.0.1:7443")
    collator.invite("store", tmp_path / "invite", Terms(min_matched=1))
    return collator.state


@pytest.fixture
def partner(state):
    return Registry(state).named("store")


@WRONG
def test_a_wrong_clock_lifts_no_cap_and_months_do(state, partner, days):
    with shifted(days):
        Cap(state, partner).admit(np.random.default_rng(0).bytes(32 * 100), np.full(100, -1))
        assert Cap(state, partner).usage().limit == 150
    assert Cap(state, partner).admit(bytes(32), np.full(1, -1)).all()
    assert Cap(state, partner).usage().limit == 150
    with shifted(abs(days)):
        assert Cap(state, partner).usage().limit == 150
    with later(61):
        assert Cap(state, partner).usage().limit == 160


@WRONG
def test_a_wrong_clock_lifts_no_allowance_and_months_do(tmp_path, days):
    state = AgentState.open_or_create(tmp_path)
    with shifted(days):
        Allowance(state).start(600)
        assert not Allowance(state).spend(619) and Allowance(state).spend(618)
    Allowance(state).start(10_000)
    with shifted(abs(days)):
        assert not Allowance(state).spend(1)
    with later(61):
        assert Allowance(state).balance().left == 36


@WRONG
def test_a_wrong_clock_deletes_no_result_and_a_day_does(state, partner, days):
    queue = Queue(state)
    with shifted(min(days, 0)):
        queue.submit("job", partner.id, b"key", b"")
        (job := queue.get("job")).folder.mkdir()
        queue.finish(job)
    with shifted(days):
        queue.sweep()
    queue.sweep()
    assert job.folder.exists()
    with later(1.1):
        queue.sweep()
    assert not job.folder.exists()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("days", [0, 3])
def test_certificates_pass_strict_verification_even_from_a_clock_that_is_ahead(tmp_path, days):
    with shifted(days):
        Authority.create(tmp_path / "authority.json")
        authority = Authority(tmp_path / "authority.json")
        issued = {
            "sslserver": authority.server_credential("collator.example.com"),
            "sslclient": authority.client_credential(7),
        }
    (tmp_path / "authority.pem").write_text(authority.certificate)
    for purpose, credential in issued.items():
        command = ["openssl", "verify", "-x509_strict", "-purpose", purpose, "-CAfile", "authority.pem"]
        subprocess.run(command, input=credential.certificate, text=True, cwd=tmp_path, check=True)


@WRONG
def test_the_servers_certificate_heals_with_the_clock(tmp_path, days, monkeypatch):
    monkeypatch.setattr(grpc, "dynamic_ssl_server_credentials", lambda first, renewed, **_: renewed)
    Authority.create(tmp_path / "authority.json")
    with shifted(days):
        renewed = running._credentials(Authority(tmp_path / "authority.json"), "127.0.0.1:7443")
    assert [renewed() is not None for _ in range(2)] == [True, False]
