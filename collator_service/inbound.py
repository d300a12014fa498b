"""Checks everything that arrives from a store. Nothing here does I/O, and every fault is a refusal."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf.message import DecodeError, Message

from collator_service.jobs.records import JobId, Request
from collator_service.partners.terms import Terms
from collator_service.refusals import RefuseError
from shared.arrays import NO_TIME, Integers
from shared.identity import RULES_VERSION
from shared.modes import Matching
from shared.recipe.options import Engine, Imputation, Method, Preset, Signal, TrainOptions
from shared.wire import PROTOCOL_VERSION, hashing, limits, payload
from shared.wire import collator_pb2 as pb
from shared.wire.codes import Refusal, from_wire
from shared.wire.contract import FACTOR_TYPE
from shared.wire.settings import settings_from_wire

if TYPE_CHECKING:
    from scipy.sparse import csr_array


MAX_SIGNING_REQUEST_BYTES = 2048
MAX_HEADER_BYTES = 16_384
MAX_SECONDS = 2**40


@dataclass(frozen=True)
class Upload:
    """An upload's payload, checked."""

    hashes: bytes
    purchases: csr_array
    times: Integers | None


def message[Kind: Message](kind: type[Kind], content: bytes | None) -> Kind:
    """Parse one request. None stands for a call that sent none."""
    _require(content is not None)
    with _or_malformed():
        return kind.FromString(content or b"")


def versions(theirs: pb.Versions) -> None:
    """Refuse a store with another version of the protocol or of the ID rules."""
    # A store of version 1 knows no other code for this.
    _require(1 < theirs.protocol <= PROTOCOL_VERSION, Refusal.PROTOCOL_VERSION)
    _require(theirs.protocol == PROTOCOL_VERSION, Refusal.STORE_TOO_OLD)
    _require(theirs.identity_rules == RULES_VERSION, Refusal.IDENTITY_RULES)


def key_to_certify(request: pb.CertificateRequest) -> ec.EllipticCurvePublicKey:
    """The key in a signing request. Nothing else is taken, so a store has no say in its certificate."""
    _require(len(request.signing_request) <= MAX_SIGNING_REQUEST_BYTES)
    with _or_malformed():
        signed = x509.load_der_x509_csr(request.signing_request)
        key = signed.public_key()
        if (
            isinstance(key, ec.EllipticCurvePublicKey)
            and key.curve.name == "secp256r1"
            and signed.is_signature_valid
        ):
            return key
    raise RefuseError(Refusal.MALFORMED)


def matching_key(key: pb.MatchingKey, terms: Terms) -> bytes:
    """The public half of the store's matching key, which must be a point of the group."""
    _require(terms.matching == Matching.BLIND and len(key.public_key) == hashing.POINT_BYTES)
    with _or_malformed():
        hashing.parse_points(key.public_key)
    return key.public_key


def page_size(request: pb.PageRequest) -> int:
    """The most points that the store will evaluate in one page."""
    _require(1 <= request.most <= limits.PAGE_POINTS)
    return request.most


def evaluated_points(page: pb.EvaluatedPage) -> bytes:
    """Check the size of a store's answer. Its points and proof are verified as they are unblinded."""
    _require(len(page.proof_and_points) <= hashing.PROOF_BYTES + limits.PAGE_POINTS * hashing.POINT_BYTES)
    return page.proof_and_points


def job_id(reference: pb.JobRef | pb.DownloadRequest) -> JobId:
    """The ID of the job that a request names."""
    _require(len(reference.job) == limits.ID_BYTES)
    return JobId(reference.job.hex())


def values_to_skip(download: pb.DownloadRequest, result_bytes: int) -> int:
    """Where a download resumes."""
    _require(download.skip * FACTOR_TYPE.itemsize <= result_bytes)
    return download.skip


def request(header: pb.UploadHeader, terms: Terms) -> Request:
    """Check an upload's header against the contract's limits and the store's terms."""
    _require(header.ByteSize() <= MAX_HEADER_BYTES)
    _require(len(header.key) == limits.ID_BYTES and len(header.replaces) in (0, limits.ID_BYTES))
    _require(header.customers <= limits.MAX_CUSTOMERS, Refusal.MAX_CUSTOMERS)
    _require(header.items <= limits.MAX_ITEMS, Refusal.MAX_ITEMS)
    _require(header.purchases <= limits.MAX_PURCHASES, Refusal.MAX_PURCHASES)
    _require(1 <= header.purchases <= header.customers * header.items)
    asked = header.options
    _require(asked.factors <= terms.max_factors, Refusal.MAX_FACTORS)
    _require(asked.trials <= limits.MAX_TRIALS, Refusal.MAX_TRIALS)
    _require(asked.factors >= 1 and asked.trials >= 1 and 1 <= len(asked.signals) == len(set(asked.signals)))
    with _or_malformed():
        options = TrainOptions(
            method=from_wire(Method, asked.method),
            imputation=from_wire(Imputation, asked.imputation),
            engine=from_wire(Engine, asked.engine),
            preset=from_wire(Preset, asked.preset),
            factors=asked.factors,
            signal=tuple(from_wire(Signal, signal) for signal in asked.signals),
            trials=asked.trials,
        )
        settings = settings_from_wire(header.settings) if header.settings else None
    _require(terms.rules.allows_timelines or not options.needs_times, Refusal.NEEDS_EXACT_RELEASE)
    return Request(
        header.customers,
        header.items,
        header.purchases,
        options,
        settings,
        header.settings_edition,
        header.placebo,
        _cut(header, terms),
        _sites(header, options, terms),
    )


def _cut(header: pb.UploadHeader, terms: Terms) -> int | None:
    """Under `cohort`, a store's choice of time must have no say in what the trainer sees."""
    _require(abs(header.before) < MAX_SECONDS)
    return header.before if header.HasField("before") and terms.rules.trains_on_rows else None


def _sites(header: pb.UploadHeader, options: TrainOptions, terms: Terms) -> tuple[bytes, ...]:
    if header.sites:
        _require(terms.rules.allows_sites and terms.allow_sites, Refusal.SITES_NOT_ALLOWED)
        _require(len(header.sites) <= limits.MAX_SITES, Refusal.MAX_SITES)
        _require(options.method == Method.EXPAND and Signal.HOST in options.signal)
        _require(all(len(site) == hashing.HASH_BYTES for site in header.sites))
        _require(len(set(header.sites)) == len(header.sites))
    return tuple(header.sites)


def stored_request(header: bytes, terms: Terms) -> Request:
    """Check a queued header again, since the terms may have been amended."""
    return request(message(pb.UploadHeader, header), terms)


def chunks(asked: Request, parts: Iterator[pb.UploadPart]) -> Iterator[bytes]:
    """The payload, chunk by chunk. It ends quietly only on a commit whose size and digest are right.

    A broken connection can look like the clean end of a stream, so the end alone means nothing.
    """
    expected, size, digest = sum(_section_sizes(asked)), 0, hashlib.sha256()
    for part in parts:
        if part.HasField("commit"):
            whole = part.commit.size == size == expected and part.commit.sha256 == digest.digest()
            _require(whole, Refusal.UPLOAD_INCOMPLETE)
            return
        size += len(part.chunk)
        _require(len(part.chunk) > 0 and size <= expected)
        digest.update(part.chunk)
        yield part.chunk
    raise RefuseError(Refusal.UPLOAD_INCOMPLETE)


def upload(asked: Request, content: bytes) -> Upload:
    """Parse an upload's payload. The solver's kernels do not check bounds, so every index is checked here."""
    from scipy.sparse import csr_array

    sizes = _section_sizes(asked)
    _require(len(content) == sum(sizes))
    hashes, counts, items, times = np.split(np.frombuffer(content, np.uint8), np.cumsum(sizes)[:-1])
    starts = np.concatenate([[0], np.cumsum(counts.view(payload.COUNT_TYPE), dtype=np.int64)])
    columns = items.view(payload.COUNT_TYPE)
    _require(starts[-1] == asked.purchases and columns.max() < asked.items)
    purchases = csr_array(
        (np.ones(len(columns), np.float32), columns.astype(np.int32), starts.astype(np.int32)),
        shape=(asked.customers, asked.items),
    )
    _require(purchases.has_canonical_format)
    seconds = times.view(payload.TIME_TYPE).astype(np.int64)
    _require(bool(np.all((seconds == NO_TIME) | (np.abs(seconds) < MAX_SECONDS))))
    return Upload(hashes.tobytes(), purchases, seconds if asked.options.needs_times else None)


def _section_sizes(asked: Request) -> list[int]:
    return payload.section_sizes(asked.customers, asked.purchases, timed=asked.options.needs_times)


def _require(holds: object, refusal: Refusal = Refusal.MALFORMED) -> None:
    if not holds:
        raise RefuseError(refusal)


@contextmanager
def _or_malformed() -> Iterator[None]:
    try:
        yield
    except ValueError, DecodeError, UnsupportedAlgorithm, x509.InvalidVersion:
        raise RefuseError(Refusal.MALFORMED) from None
