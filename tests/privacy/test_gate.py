"""A reply cannot gain a way to carry text or unchecked bytes."""

import io

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

from collator_service import gate
from collator_service.jobs.records import Request
from shared.recipe.options import EXTRA_COLUMNS, TrainOptions
from shared.wire import codes, contract
from shared.wire import collator_pb2 as pb
from shared.wire.settings import settings_to_wire
from store_agent.partnership.refusals import ADVICE

Field = descriptor_pb2.FieldDescriptorProto
HOST = b"secret-host.example.com"


def reply_fields(file):
    waiting = [method.output_type for method in file.services_by_name["Collator"].methods]
    while waiting:
        for field in waiting.pop().fields:
            yield field
            waiting += [field.message_type] if field.message_type else []


def unchecked(file):
    """Written apart from `contract.check_reply`, so that loosening that is caught too."""
    counts = {Field.TYPE_BOOL, Field.TYPE_UINT32, Field.TYPE_UINT64, Field.TYPE_ENUM, Field.TYPE_MESSAGE}
    return {
        field.full_name
        for field in reply_fields(file)
        if field.type == Field.TYPE_STRING
        or (
            (field.type not in counts or field.default_value == []) and field.full_name not in contract.CHECKS
        )
    }


def test_no_reply_has_a_field_for_free_text_or_unchecked_bytes():
    assert unchecked(pb.DESCRIPTOR) == set()
    assert set(contract.CHECKS) <= {field.full_name for field in reply_fields(pb.DESCRIPTOR)}


@pytest.mark.parametrize(
    ("kind", "label"),
    [
        (Field.TYPE_STRING, Field.LABEL_OPTIONAL),
        (Field.TYPE_BYTES, Field.LABEL_OPTIONAL),
        (Field.TYPE_UINT32, Field.LABEL_REPEATED),
    ],
)
def test_the_walk_catches_a_planted_field(kind, label):
    file = descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    outcome = next(message for message in file.message_type if message.name == "Outcome")
    outcome.field.add(name="detail", number=99, type=kind, label=label)
    assert unchecked(descriptor_pool.DescriptorPool().Add(file)) == {"sidelight.v1.Outcome.detail"}


@pytest.mark.parametrize(
    "reply",
    [
        pb.JobRef(job=HOST),
        pb.Certificate(der=HOST),
        pb.BlindedPage(points=HOST.ljust(32, b"!")),
        pb.BlindedPage(points=bytes(32)),
        pb.FactorChunk(values=HOST),
        pb.FactorChunk(values=np.float32([1, np.nan]).tobytes()),
        pb.JobList(jobs=[pb.JobList.Entry(job=HOST)]),
        pb.JobList(jobs=[pb.JobList.Entry()] * 101),
        pb.JobStatus(outcome=pb.Outcome(settings=[pb.Setting(name=int.from_bytes(HOST[:4]), value=1)])),
        pb.JobStatus(outcome=pb.Outcome(settings=settings_to_wire({"confidence": HOST[0]}))),
        pb.JobStatus(outcome=pb.Outcome(settings=settings_to_wire({"confidence": 1}) * 2)),
        pb.JobStatus(refusal=4711),
        pb.Backlog.FromString(b"\x7a" + bytes([len(HOST)]) + HOST),
    ],
    ids=lambda reply: type(reply).__name__,
)
def test_the_gate_stops_a_planted_leak(reply):
    with pytest.raises(ValueError, match=r"admitted|known code|outside the contract"):
        gate.seal(reply, type(reply))


def test_the_gate_stops_a_reply_of_another_type():
    with pytest.raises(ValueError, match="another type"):
        gate.seal(pb.UploadPart(chunk=HOST), pb.JobRef)


@pytest.mark.parametrize(
    ("item_rows", "width", "value"),
    [(5 + 7, 4, 0), (5, 5, 0), (5, 4, np.inf)],
    ids=["hosts", "wide", "infinite"],
)
def test_the_gate_stops_factors_that_were_not_asked_for(item_rows, width, value):
    request = Request(3, 5, 1, TrainOptions(factors=4), None, 0, False)
    customers = np.zeros((3, 4 + EXTRA_COLUMNS), np.float32)
    gate.write_factors(io.BytesIO(), request, customers, np.zeros((5, 4 + EXTRA_COLUMNS), np.float32))
    with pytest.raises(ValueError, match="wrong shape, or not finite"):
        gate.write_factors(
            io.BytesIO(), request, customers, np.full((item_rows, width + EXTRA_COLUMNS), value, np.float32)
        )


def test_every_refusal_has_a_code_and_advice():
    assert {codes.to_wire(refusal) for refusal in ADVICE} | {"REFUSAL_UNSPECIFIED"} == set(pb.Refusal.keys())
    assert set(ADVICE) == set(codes.Refusal)
