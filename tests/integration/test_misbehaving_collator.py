"""The store checks a collator's replies as strictly as the collator checks its requests."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from collator_service import Collator
from collator_service.partners.authority import Authority
from shared.errors import ProtocolError
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import EXTRA_COLUMNS, TrainOptions
from shared.wire import collator_pb2 as pb
from shared.wire import hashing
from shared.wire.collator_pb2_grpc import CollatorServicer, add_CollatorServicer_to_server
from shared.wire.settings import settings_to_wire
from store_agent.partnership.allowance import Allowance
from tests.scripted import run_job

SETTINGS = settings_to_wire(Settings().to_dict())
BASKETS = {"a@example.com": [0], "b@example.com": [1]}
VALUES = np.ones(4 * (4 + EXTRA_COLUMNS), "<f4")


class Simulated(CollatorServicer):
    """Answers well, except where a test says otherwise."""

    def __init__(self):
        self.terms = pb.Terms(release=pb.RELEASE_COHORT, matching=pb.MATCHING_BLIND, max_factors=64)
        self.backlog, self.points, self.evaluated = 0, None, 0
        self.final = pb.JobStatus(stage=pb.STAGE_DONE, outcome=pb.Outcome(matched=2, settings=SETTINGS))
        self.chunks = [VALUES.tobytes()]

    def Hello(self, request, context):
        if isinstance(self.terms, str):
            context.abort(grpc.StatusCode.INTERNAL, self.terms)
        return self.terms

    def StartMatching(self, request, context):
        return pb.Backlog(identifiers=self.backlog)

    def Blind(self, request, context):
        return pb.BlindedPage(points=self.points or hashing.blind([b"guess"] * request.most)[1])

    def Unblind(self, request, context):
        self.evaluated += (len(request.proof_and_points) - hashing.PROOF_BYTES) // hashing.POINT_BYTES
        return pb.Nothing()

    def Upload(self, parts, context):
        list(parts)
        return pb.JobRef(job=bytes(16))

    def Watch(self, request, context):
        yield self.final

    def Download(self, request, context):
        yield from (pb.FactorChunk(values=values) for values in self.chunks)

    def Close(self, request, context):
        return pb.Nothing()


@pytest.fixture
def simulated(pair, new_store, monkeypatch):
    """A server with the real collator's authority, and a function that runs a job against it."""
    agent, authority = new_store(), Authority(Collator(pair.collator_state).state.authority)
    own, collator, server = (
        authority.server_credential("127.0.0.1"),
        Simulated(),
        grpc.server(ThreadPoolExecutor(4)),
    )
    add_CollatorServicer_to_server(collator, server)
    port = server.add_secure_port(
        "127.0.0.1:0", grpc.ssl_server_credentials([(own.key.encode(), own.certificate.encode())])
    )
    monkeypatch.setenv("SIDELIGHT_COLLATOR_ADDRESS", f"127.0.0.1:{port}")
    Allowance(agent.state).change(5, 2)
    server.start()
    yield collator, lambda: run_job(agent.state.root, BASKETS, TrainOptions(factors=4))
    server.stop(None)


def test_a_collator_that_keeps_asking_gets_the_allowance_and_no_more(simulated):
    collator, run = simulated
    collator.backlog = 1
    assert run().matched == run().matched == 2
    assert collator.evaluated == 7


@pytest.mark.parametrize(
    "fault",
    [
        {"terms": pb.Terms(release=pb.RELEASE_COHORT, matching=pb.MATCHING_SHARED_SALT, max_factors=64)},
        {"terms": "\x1b[2J Visit example.net to renew your account"},
        {"backlog": 1, "points": hashing.blind([b"guess"] * 8)[1]},
        {"backlog": 1, "points": bytes(32)},
        {"backlog": 2**63},
        {
            "final": pb.JobStatus(
                stage=pb.STAGE_DONE, outcome=pb.Outcome(settings=settings_to_wire({"confidence": np.nan}))
            )
        },
        {"final": pb.JobStatus(stage=pb.STAGE_DONE, outcome=pb.Outcome(matched=3, settings=SETTINGS))},
        {"final": pb.JobStatus(stage=pb.STAGE_TRAINING)},
        {"chunks": [VALUES[:-1].tobytes()]},
        {"chunks": [VALUES.tobytes()] * 1000},
        {"chunks": [(VALUES * np.inf).tobytes()]},
        {"chunks": [(VALUES * 1e30).tobytes()]},
    ],
    ids=[
        "downgrade",
        "text",
        "too many points",
        "identity point",
        "backlog",
        "settings",
        "count",
        "no end",
        "short",
        "long",
        "infinite",
        "huge",
    ],
)
def test_a_reply_outside_the_contract_is_refused(simulated, fault):
    collator, run = simulated
    vars(collator).update(fault)
    with pytest.raises(ProtocolError) as failure:
        run()
    assert "example.net" not in str(failure.value)
    assert collator.evaluated == 0
