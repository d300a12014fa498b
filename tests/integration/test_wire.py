"""gRPC's pitfalls and the contract's limits, against a real server. Exception text is in the canary test."""

import itertools
import queue
import re
import threading
from importlib.metadata import requires
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from collator_service import Collator
from collator_service.refusals import RefuseError
from collator_service.server import throttle
from shared import token_bucket
from shared.modes import Matching, Release
from shared.recipe.options import TrainOptions
from shared.storage.files import locked
from shared.wire import collator_pb2 as pb
from shared.wire import hashing, limits, transport
from store_agent import Agent
from store_agent.partnership import outbound
from tests.scripted import refusal_of, run_job, stub_of, upload_parts


@pytest.fixture
def store(new_store):
    return new_store().state.root


@pytest.fixture
def stub(store):
    with stub_of(store) as stub:
        yield stub


@pytest.fixture
def parts(store, baskets):
    return upload_parts(store, baskets)


def downloaded(stub, job, skip):
    return b"".join(chunk.values for chunk in stub.Download(outbound.download_request(job.job, skip)))


@pytest.mark.parametrize("spoil", ["no commit", "no chunk", "digest", "size"])
def test_an_upload_counts_only_once_committed_whole(pair, stub, parts, spoil):
    header, chunk, commit = parts
    commit.commit.size += spoil == "size"
    commit.commit.sha256 = bytes(32) if spoil == "digest" else commit.commit.sha256
    sent = {"no commit": [header, chunk], "no chunk": [header, commit]}.get(spoil, parts)
    assert refusal_of(lambda: stub.Upload(iter(sent))) == "REFUSAL_UPLOAD_INCOMPLETE"
    assert len(stub.ListJobs(pb.Nothing()).jobs) == 0
    assert list((pair.collator_state / "partners").glob("*/*/*upload*")) == []


def test_a_second_server_cannot_share_the_port(pair, tmp_path):
    other = Collator.init(tmp_path / "state", pair.address)
    with pytest.raises(Exception, match="port is taken"), other.serving():
        pass


def test_one_customers_list_may_be_larger_than_any_message(store, stub, baskets):
    parts = upload_parts(store, baskets | {"wholesale@example.com": range(1_200_000)})
    assert sum(part.ByteSize() for part in parts) > 4 * 2**20
    job = stub.Upload(iter(parts))
    assert [entry.job for entry in stub.ListJobs(pb.Nothing()).jobs] == [job.job]
    stub.Close(job)


def test_a_message_past_the_limit_is_refused(stub):
    with pytest.raises(grpc.RpcError) as failure:
        stub.Unblind(pb.EvaluatedPage(proof_and_points=bytes(limits.MAX_MESSAGE_BYTES)))
    assert failure.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_job_outlives_its_calls_and_a_repeated_upload_is_the_same_job(new_store, baskets):
    store = new_store(matching=Matching.SHARED_SALT).state.root
    parts = upload_parts(store, baskets)
    with stub_of(store) as stub:
        job = stub.Upload(iter(parts))
        stub.Watch(job).cancel()
    with stub_of(store) as stub:
        assert stub.Upload(iter(parts)) == job
        *steps, final = stub.Watch(job)
        assert (final.stage, len(stub.ListJobs(pb.Nothing()).jobs)) == (pb.STAGE_DONE, 1)
        assert {pb.STAGE_QUEUED, pb.STAGE_JOINING, pb.STAGE_TRAINING} <= {step.stage for step in steps}
        assert (whole := downloaded(stub, job, 0)) and downloaded(stub, job, 5) == whole[20:]
        assert refusal_of(lambda: downloaded(stub, job, 2**63)) == "REFUSAL_MALFORMED"


def test_every_call_of_the_agent_has_a_deadline(store, baskets, monkeypatch):
    deadlines = []

    class Spy(
        grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor, grpc.StreamUnaryClientInterceptor
    ):
        def intercept_unary_unary(self, continuation, details, request):
            deadlines.append((details.method, details.timeout))
            return continuation(details, request)

        intercept_unary_stream = intercept_stream_unary = intercept_unary_unary

    monkeypatch.setattr(
        "store_agent.partnership.client.open_channel",
        lambda *where, **how: grpc.intercept_channel(transport.open_channel(*where, **how), Spy()),
    )
    run_job(store, baskets)
    assert len({method for method, _ in deadlines}) == 8
    assert all(timeout for _, timeout in deadlines)


def test_the_agent_retries_until_the_collator_is_back(pair, store):
    pair.kill_collator()
    pair.start_collator(wait=False)
    assert Agent(store).jobs() == []


def test_the_server_accepts_pings_as_often_as_the_client_sends_them():
    client, server = dict(transport.CLIENT_OPTIONS), dict(transport.SERVER_OPTIONS)
    assert server["grpc.http2.min_ping_interval_without_data_ms"] < client["grpc.keepalive_time_ms"]


def test_no_call_streams_both_ways_and_only_the_fork_server_forks():
    methods = pb.DESCRIPTOR.services_by_name["Collator"].methods
    assert [method.name for method in methods if method.client_streaming and method.server_streaming] == []
    root = Path(__file__).parents[2]
    sources = [
        path
        for package in ("shared", "store_agent", "collator_service")
        for path in (root / package).rglob("*.py")
    ]
    forking = re.compile(
        r"os\.fork|preexec_fn|import multiprocessing|from multiprocessing import|ProcessPoolExecutor"
    )
    assert [path.name for path in sources if forking.search(path.read_text())] == ["forkserver.py"]


def test_the_runtimes_are_no_older_than_the_generator():
    floors = {need.name: need.specifier for need in map(Requirement, requires("sidelight"))}
    generated = re.search(r"Protobuf Python Version: (\S+)", Path(pb.__file__).read_text())[1]
    floor = next(Version(bound.version) for bound in floors["protobuf"] if bound.operator == ">=")
    assert floor >= Version(generated)


@pytest.mark.parametrize(
    ("field", "refusal"), [("protocol", "PROTOCOL_VERSION"), ("identity_rules", "IDENTITY_RULES")]
)
def test_the_handshake_compares_versions(stub, field, refusal):
    versions = outbound.versions()
    setattr(versions, field, 99)
    assert refusal_of(lambda: stub.Hello(versions)) == f"REFUSAL_{refusal}"


@pytest.mark.parametrize("name", ["customers", "items", "purchases", "factors", "trials"])
def test_a_header_past_a_limit_is_refused_by_name_before_any_payload(stub, parts, name):
    header = parts[0].header
    setattr(
        header if hasattr(header, name) else header.options, name, getattr(limits, f"MAX_{name.upper()}") + 1
    )
    assert refusal_of(lambda: stub.Upload(iter(parts[:1]))) == f"REFUSAL_MAX_{name.upper()}"


def test_under_exact_factors_are_a_quarter_of_the_configured_minimum(new_store, baskets):
    store = new_store(release=Release.EXACT, min_matched=400).state.root
    with stub_of(store) as stub:
        assert stub.Hello(outbound.versions()).max_factors == 100
        assert (
            refusal_of(lambda: stub.Upload(iter(upload_parts(store, baskets, TrainOptions(factors=101)))))
            == "REFUSAL_MAX_FACTORS"
        )


def test_a_payload_longer_than_its_header_says_is_cut_off(stub, parts):
    assert (
        refusal_of(lambda: stub.Upload(itertools.chain(parts[:1], itertools.repeat(parts[1], 10_000))))
        == "REFUSAL_MALFORMED"
    )


def test_a_store_may_queue_only_so_many_jobs(pair, store, stub, baskets):
    with locked(Collator(pair.collator_state).state.lock("editions")):  # holds the first job back
        jobs = [stub.Upload(iter(upload_parts(store, baskets))) for _ in range(limits.MAX_QUEUED_JOBS)]
        assert (
            refusal_of(lambda: stub.Upload(iter(upload_parts(store, baskets)))) == "REFUSAL_MAX_QUEUED_JOBS"
        )
        for job in reversed(jobs):
            stub.Close(job)


def test_one_stores_open_calls_do_not_shut_out_another(pair, stub, parts):
    release = threading.Event()

    def stalled():
        release.wait(60)
        yield parts[0]

    calls = [stub.Upload.future(stalled()) for _ in range(limits.MAX_OPEN_CALLS + 1)]
    refused = queue.SimpleQueue()
    for call in calls:
        call.add_done_callback(refused.put)
    try:
        assert refused.get(timeout=60).details() == "REFUSAL_MAX_OPEN_CALLS"
        with stub_of(pair.store_state) as other:
            assert other.Hello(outbound.versions()).identifiers == 60
    finally:
        release.set()


def test_the_call_rate_refills_and_is_counted_for_each_store(monkeypatch):
    now, limit = [0.0], throttle.Throttle()
    monkeypatch.setattr(token_bucket, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def admitted(partner):
        count = 0
        with pytest.raises(RefuseError, match="max_call_rate"):
            for count in itertools.count():  # noqa: B007
                with limit.admitting(partner):
                    pass
        return count

    assert admitted("a") == admitted("b") == 2 * limits.MAX_CALL_RATE
    now[0] += 0.5001
    assert admitted("a") == limits.MAX_CALL_RATE // 2


def test_unanswered_pages_are_limited_and_a_wrong_proof_is_refused(store, stub):
    stub.StartMatching(outbound.matching_key(bytes(32)))
    pages = [stub.Blind(pb.PageRequest(most=1)) for _ in range(limits.MAX_OPEN_PAGES)]
    assert refusal_of(lambda: stub.Blind(pb.PageRequest(most=1))) == "REFUSAL_MAX_OPEN_PAGES"
    wrong = outbound.evaluated_page(pages[0].page, hashing.evaluate(b"x" * 32, pages[0].points))
    assert refusal_of(lambda: stub.Unblind(wrong)) == "REFUSAL_MALFORMED"
    assert refusal_of(lambda: stub.Unblind(pb.EvaluatedPage(page=10**9))) == "REFUSAL_STALE_PAGE"


def test_a_new_round_does_not_ask_again_for_pages_that_were_answered_beyond_a_gap(stub):
    key = b"k" * 32

    def answer(page):
        stub.Unblind(outbound.evaluated_page(page.page, hashing.evaluate(key, page.points)))

    assert stub.StartMatching(outbound.matching_key(key)).identifiers == 60
    _, second, _, fourth = (stub.Blind(pb.PageRequest(most=10)) for _ in range(4))
    answer(second), answer(fourth)
    assert stub.StartMatching(outbound.matching_key(key)).identifiers == 40
    pages = [stub.Blind(pb.PageRequest(most=15)) for _ in range(4)]
    assert [len(page.points) // hashing.POINT_BYTES for page in pages] == [15, 15, 10, 0]
    list(map(answer, pages[:3]))
    assert stub.StartMatching(outbound.matching_key(key)).identifiers == 0
