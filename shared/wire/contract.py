"""What a collator's reply may hold. The gate checks it on the way out, and the store again on the way in."""

import math
from collections.abc import Callable, Mapping, MutableSequence, Sequence
from typing import Any

import numpy as np
from cryptography import x509
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from shared.wire import collator_pb2 as pb
from shared.wire import hashing, limits
from shared.wire.settings import NUMBERS, settings_from_wire

Check = Callable[[Any], bool]

FACTOR_TYPE = np.dtype("<f4")


def _job_id(value: bytes) -> bool:
    return len(value) == limits.ID_BYTES


def _certificate(value: bytes) -> bool:
    return bool(x509.load_der_x509_certificate(value))


def _points(value: bytes) -> bool:
    return len(value) <= limits.PAGE_POINTS * hashing.POINT_BYTES and bool(hashing.parse_points(value))


def _factors(value: bytes) -> bool:
    return len(value) <= limits.CHUNK_BYTES and bool(np.isfinite(np.frombuffer(value, FACTOR_TYPE)).all())


def _settings(settings: Sequence[pb.Setting]) -> bool:
    names = [setting.name for setting in settings]
    return len(names) == len(set(names) & set(NUMBERS.values())) and bool(settings_from_wire(settings))


CHECKS: dict[str, Check] = {
    "sidelight.v1.BlindedPage.points": _points,
    "sidelight.v1.Certificate.der": _certificate,
    "sidelight.v1.FactorChunk.values": _factors,
    "sidelight.v1.JobList.Entry.job": _job_id,
    "sidelight.v1.JobList.jobs": lambda jobs: len(jobs) <= limits.LISTED_JOBS,
    "sidelight.v1.JobRef.job": _job_id,
    "sidelight.v1.Outcome.settings": _settings,
    "sidelight.v1.Setting.value": math.isfinite,
}
"""One for each field that could carry more than one count, flag or code."""

_FIXED_SIZE = {
    FieldDescriptor.TYPE_BOOL,
    FieldDescriptor.TYPE_ENUM,
    FieldDescriptor.TYPE_MESSAGE,
    FieldDescriptor.TYPE_UINT32,
    FieldDescriptor.TYPE_UINT64,
}


def check_reply(reply: Message, checks: Mapping[str, Check] = CHECKS) -> None:
    """Raise ValueError unless `reply` holds only counts, flags, known codes and checked fields."""
    if len(UnknownFieldSet(reply)):
        raise ValueError("a field outside the contract")
    for field, value in reply.ListFields():
        repeated = isinstance(value, MutableSequence)
        if (repeated or field.type not in _FIXED_SIZE) and not _passes(checks, field.full_name, value):
            raise ValueError(f"{field.full_name} is not admitted")
        if field.enum_type and value not in field.enum_type.values_by_number:
            raise ValueError(f"{field.full_name} is no known code")
        if field.message_type:
            for inner in value if repeated else [value]:
                check_reply(inner, checks)


def _passes(checks: Mapping[str, Check], name: str, value: Any) -> bool:
    try:
        return checks[name](value)
    except KeyError, ValueError, x509.InvalidVersion:
        return False
