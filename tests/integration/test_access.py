"""Who may call, and what one store can see of another."""

import shutil
from dataclasses import replace

import grpc
import pytest

from collator_service import Collator, Terms
from shared.errors import InputError, UnreachableError
from shared.modes import Matching
from shared.wire import certificates
from shared.wire import collator_pb2 as pb
from shared.wire.collator_pb2_grpc import CollatorStub
from shared.wire.invite import Invite
from shared.wire.transport import open_channel
from store_agent import Agent, RefusedError
from store_agent.partnership import outbound
from store_agent.partnership.client import Client
from store_agent.partnership.settings import AgentSettings
from tests.privacy.searching import contents_of
from tests.scripted import refusal_of, stub_of, upload_parts

HASTY = AgentSettings(connect_seconds=0.01)


@pytest.fixture
def invite(pair, tmp_path):
    Collator(pair.collator_state).invite(tmp_path.name, tmp_path / "invite.json")
    return tmp_path / "invite.json"


@pytest.fixture(scope="module")
def stranger(tmp_path_factory, pair):
    """An invite from another collator that claims the same address."""
    folder = tmp_path_factory.mktemp("other")
    Collator.init(folder / "state", pair.address).invite("store", folder / "invite.json")
    return Invite.read(folder / "invite.json")


def test_the_stores_key_never_reaches_the_collator(pair):
    key = Agent(pair.store_state).state.partnership().credential.key
    number = certificates.load_key(key).private_numbers().private_value.to_bytes(32)
    held = b"".join([*contents_of(pair.collator_state), *(tapped.content for tapped in pair.tap.messages())])
    assert number not in held
    assert key.splitlines()[1].encode() not in held


def test_plaintext_and_a_missing_certificate_get_nowhere(pair):
    authority = Agent(pair.store_state).state.partnership().authority
    pair.tap.clear()
    for channel in (
        grpc.insecure_channel(pair.address),
        grpc.secure_channel(pair.address, grpc.ssl_channel_credentials(authority.encode())),
    ):
        with channel, pytest.raises(grpc.RpcError) as failure:
            CollatorStub(channel).Hello(outbound.versions(), timeout=30)
        assert failure.value.code() == grpc.StatusCode.UNAVAILABLE
    assert pair.tap.messages() == []


def test_another_collators_certificate_is_refused_with_advice(pair, stranger):
    authority = Agent(pair.store_state).state.partnership().authority
    with (
        Client(replace(stranger, authority=authority), HASTY) as client,
        pytest.raises(UnreachableError, match="does not accept this store's certificate"),
    ):
        client.call("Hello", outbound.versions())


def test_the_store_refuses_a_server_that_is_not_its_collator(pair, stranger, tmp_path):
    (tmp_path / "invite.json").write_bytes(stranger.to_bytes())
    with pytest.raises(UnreachableError, match="not the collator that made the invite"):
        Agent.join(tmp_path / "state", tmp_path / "invite.json")


def test_an_invite_works_once_and_only_to_enrol(pair, invite, tmp_path):
    read = Invite.read(invite)
    with open_channel(read.address, read.authority, read.credential) as channel:
        assert refusal_of(lambda: CollatorStub(channel).Hello(outbound.versions())) == "REFUSAL_NOT_A_PARTNER"
    Agent.join(tmp_path / "first", invite)
    assert Agent.join(tmp_path / "first", invite).jobs() == []
    with pytest.raises(RefusedError, match="invite has been used"):
        Agent.join(tmp_path / "second", invite)


def test_a_bad_invite_is_one_line(pair, invite):
    invite.write_text(invite.read_text()[:-200])
    result = pair.store_agent("join", invite, check=False)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"Error: {invite} is not a Sidelight invite")


def test_a_failed_invite_changes_nothing(pair, invite, tmp_path):
    collator = Collator(pair.collator_state)
    with pytest.raises(InputError, match="folder"):
        collator.invite(tmp_path.name, tmp_path)
    with pytest.raises(InputError, match="--link-host"):
        collator.invite(tmp_path.name, invite, Terms(link_host=("shop.example.com,www.example.com",)))
    assert Agent.join(tmp_path / "state", invite).jobs() == []


def test_calls_within_one_machine_ignore_a_proxy(pair, monkeypatch):
    for name in ("no_grpc_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("grpc_proxy", f"http://{pair.address}")  # it speaks no HTTP, so a call by it fails
    monkeypatch.setenv("SIDELIGHT_CONNECT_SECONDS", "1")
    assert Collator(pair.collator_state).is_serving()
    assert Agent(pair.store_state).jobs() == []


def test_a_shared_salt_needs_consent(pair, tmp_path):
    Collator(pair.collator_state).invite(
        "salted", tmp_path / "invite.json", Terms(matching=Matching.SHARED_SALT)
    )
    with pytest.raises(InputError, match="--accept-shared-salt"):
        Agent.join(tmp_path / "state", tmp_path / "invite.json")
    assert not (tmp_path / "state").exists()


def test_a_new_invite_shuts_out_the_old_key_and_keeps_erasures_and_allowance(pair, new_store, tmp_path):
    agent = new_store()
    agent.forget(["gone@example.com"])
    agent.set_allowance(monthly=7)
    shutil.copytree(agent.state.root, tmp_path / "stolen")
    with pytest.raises(InputError, match="--again"):
        Collator(pair.collator_state).invite(agent.name, tmp_path / "again.json")
    Collator(pair.collator_state).invite(agent.name, tmp_path / "again.json", again=True)
    status = Agent.join(agent.state.root, tmp_path / "again.json").status()
    assert (status.erased_customers, status.allowance.first, status.allowance.monthly) == (1, 60, 7)
    with pytest.raises(RefusedError, match="revoked or replaced"):
        Agent(tmp_path / "stolen").jobs()


def test_another_stores_job_looks_like_no_job(pair, new_store, baskets):
    with stub_of(pair.store_state) as owner, stub_of(new_store().state.root) as other:
        job = owner.Upload(iter(upload_parts(pair.store_state, baskets)))
        for call in (
            lambda: list(other.Watch(job)),
            lambda: list(other.Download(pb.DownloadRequest(job=job.job))),
            lambda: other.Close(job),
        ):
            assert refusal_of(call) == "REFUSAL_NO_SUCH_JOB"
        assert len(other.ListJobs(pb.Nothing()).jobs) == 0
        assert [entry.job for entry in owner.ListJobs(pb.Nothing()).jobs] == [job.job]
        owner.Close(job)


def test_revoke_cuts_an_open_connection_and_deletes_what_was_held(pair, new_store, baskets):
    before = set((pair.collator_state / "partners").iterdir())
    agent = new_store()
    with stub_of(agent.state.root) as stub:
        job = stub.Upload(iter(upload_parts(agent.state.root, baskets)))
        Collator(pair.collator_state).revoke(agent.name)
        assert refusal_of(lambda: list(stub.Watch(job))) == "REFUSAL_NOT_A_PARTNER"
    assert set((pair.collator_state / "partners").iterdir()) == before
    assert agent.name not in {job.partner for job in Collator(pair.collator_state).jobs()}


def test_certificates_renew_themselves_while_an_idle_one_and_an_invite_expire(
    pair, new_store, invite, tmp_path
):
    idle, first = new_store(), pair.store_agent.json("status")["certificate_expires"]
    pair.advance_clock(days=8)
    with pytest.raises(RefusedError, match="expired"):
        Agent.join(tmp_path / "late", invite)
    for _ in range(2):
        pair.advance_clock(days=300)
        pair.store_agent("jobs")
    assert pair.store_agent.json("status")["certificate_expires"] > first
    with pytest.raises(RefusedError, match="expired"):
        idle.jobs()
