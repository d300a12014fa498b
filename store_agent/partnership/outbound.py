"""Builds everything that leaves the store.

Customers leave as salted hashes and items as numbers, both in an order that only the store knows. Nothing
here is handed a customer's ID, a SKU or a title. Times leave only under `exact`: each purchase's for the
`last` imputation, and the hour of a cut, when tuning or an evaluation uploads only the earlier purchases.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from scipy.sparse import csr_array

from shared import conditions
from shared.arrays import Integers
from shared.identity import RULES_VERSION
from shared.modes import Release
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import TrainOptions
from shared.wire import PROTOCOL_VERSION, certificates, hashing, payload
from shared.wire import collator_pb2 as pb
from shared.wire.codes import to_wire
from shared.wire.hashing import SaltedHash
from shared.wire.limits import CHUNK_BYTES
from shared.wire.settings import settings_to_wire


@dataclass(frozen=True)
class Shuffled:
    """An upload's payload, and the key to its order."""

    payload: bytes
    customer_numbers: Integers
    item_numbers: Integers
    """The number under which each of the store's customers, and items, travels."""


def nothing() -> pb.Nothing:
    """The request that needs no content."""
    return pb.Nothing()


def versions() -> pb.Versions:
    """The handshake."""
    return pb.Versions(protocol=PROTOCOL_VERSION, identity_rules=RULES_VERSION)


def certificate_request(key: str) -> pb.CertificateRequest:
    """Proof that the store holds a key. The key itself stays here."""
    nameless = x509.CertificateSigningRequestBuilder(x509.Name([]))
    signed = nameless.sign(certificates.load_key(key), hashes.SHA256())
    return pb.CertificateRequest(signing_request=signed.public_bytes(Encoding.DER))


def matching_key(key: bytes) -> pb.MatchingKey:
    """The public half of the matching key."""
    return pb.MatchingKey(public_key=hashing.public_key(key))


def page_request(most: int) -> pb.PageRequest:
    """An offer to evaluate at most this many points."""
    return pb.PageRequest(most=most)


def evaluated_page(page: int, proof_and_points: bytes) -> pb.EvaluatedPage:
    """The answer to a page."""
    return pb.EvaluatedPage(page=page, proof_and_points=proof_and_points)


def job_reference(job: bytes) -> pb.JobRef:
    """The job to watch or close."""
    return pb.JobRef(job=job)


def download_request(job: bytes, skip: int) -> pb.DownloadRequest:
    """The job to download, and how many of its values have arrived already."""
    return pb.DownloadRequest(job=job, skip=skip)


def cut_time(before: float | None, release: Release) -> int | None:
    """The cut of an upload, for `header`. It is rounded down to the hour, since it may be an order's time."""
    return int(before // 3600 * 3600) if before is not None and release == Release.EXACT else None


def header(
    key: bytes,
    replaces: bytes,
    purchases: csr_array,
    options: TrainOptions,
    *,
    settings: Settings | None,
    settings_edition: int,
    placebo: bool,
    before: int | None = None,
    sites: Sequence[str] = (),
) -> pb.UploadHeader:
    """An upload's sizes and options. Of `purchases`, only the shape and the count are read."""
    return pb.UploadHeader(
        key=key,
        replaces=replaces,
        customers=purchases.shape[0],
        items=purchases.shape[1],
        purchases=purchases.nnz,
        options=pb.Options(
            method=to_wire(options.method),
            imputation=to_wire(options.imputation),
            engine=to_wire(options.engine),
            preset=to_wire(options.preset),
            factors=options.factors,
            signals=[to_wire(signal) for signal in options.signal],
            trials=options.trials,
        ),
        settings=settings_to_wire(settings.to_dict() if settings else {}),
        settings_edition=settings_edition,
        placebo=placebo,
        before=before,
        sites=map(hashing.site_digest, sites),
    )


def shuffle(customers: Sequence[SaltedHash], purchases: csr_array, times: Integers | None) -> Shuffled:
    """Make a payload in random order. Sorted, it would show the order of the IDs and of the SKUs."""
    random = np.random.default_rng(conditions.secret_seed("upload"))
    rows, item_numbers = random.permutation(purchases.shape[0]), random.permutation(purchases.shape[1])
    positions, columns = np.arange(purchases.nnz), item_numbers[purchases.indices]
    cells = csr_array((positions, columns, purchases.indptr), purchases.shape)[rows]
    cells.sort_indices()
    sections = [
        b"".join([customers[row] for row in rows.tolist()]),
        np.diff(cells.indptr).astype(payload.COUNT_TYPE).tobytes(),
        cells.indices.astype(payload.COUNT_TYPE).tobytes(),
        b"" if times is None else times[cells.data].astype(payload.TIME_TYPE).tobytes(),
    ]
    return Shuffled(b"".join(sections), np.argsort(rows), item_numbers)


def upload(first: pb.UploadHeader, content: bytes) -> Iterator[pb.UploadPart]:
    """The header, the payload in chunks, and the commit."""
    yield pb.UploadPart(header=first)
    for chunk in hashing.split(content, CHUNK_BYTES):
        yield pb.UploadPart(chunk=chunk)
    yield pb.UploadPart(commit=pb.UploadCommit(size=len(content), sha256=hashlib.sha256(content).digest()))
