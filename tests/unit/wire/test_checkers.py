"""Whatever arrives, each side's inbound checker returns something safe or raises its own error."""

import textwrap
from contextlib import suppress

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from collator_service import Collator, inbound
from collator_service.partners.terms import Terms
from collator_service.refusals import RefuseError
from shared.errors import InputError, ProtocolError
from shared.modes import Release
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Imputation, Method, TrainOptions
from shared.wire import certificates, limits
from shared.wire import collator_pb2 as pb
from shared.wire.invite import Invite, armoured, unarmoured
from shared.wire.settings import settings_to_wire
from store_agent.partnership import inbound as at_store
from store_agent.partnership import outbound

pytestmark = pytest.mark.fuzz

EXACT = Terms(release=Release.EXACT)
TIMED = TrainOptions(method=Method.IMPUTE, imputation=Imputation.PROBS_LAST, factors=8)
PURCHASES = csr_array(np.tri(5, 4, dtype=np.float32))
HASHES = [bytes([n]) * 32 for n in range(5)]
HEADER = outbound.header(
    bytes(16), b"", PURCHASES, TIMED, settings=Settings(), settings_edition=1, placebo=False
)
PAYLOAD = outbound.shuffle(HASHES, PURCHASES, np.arange(PURCHASES.nnz)).payload
REQUEST = inbound.request(HEADER, EXACT)
DONE = pb.JobStatus(
    stage=pb.STAGE_DONE, outcome=pb.Outcome(matched=3, settings=settings_to_wire(Settings().to_dict()))
)


def spoilt(content):
    """`content` with a few runs of bytes overwritten, inserted or cut."""

    def apply(edits):
        changed = bytearray(content)
        for place, length, new in edits:
            changed[place : place + length] = new
        return bytes(changed)

    edit = st.tuples(st.integers(0, len(content)), st.integers(0, 4), st.binary(max_size=4))
    overwrite = st.tuples(st.integers(0, len(content) - 1), st.just(1), st.binary(min_size=1, max_size=1))
    return st.lists(overwrite | edit, min_size=1, max_size=3).map(apply)


@given(st.lists(st.sets(st.integers(0, 20)), min_size=1, max_size=12).filter(any))
def test_an_upload_arrives_as_it_was_sent_but_shuffled(baskets):
    times = np.zeros((len(baskets), 21), np.int64)
    for row, basket in enumerate(baskets):
        times[row, list(basket)] = [1000 * row + item + 1 for item in basket]
    timed, hashes = csr_array(times), [bytes([row]) * 32 for row in range(len(baskets))]
    sent = outbound.shuffle(hashes, timed, timed.data)
    header = outbound.header(bytes(16), b"", timed, TIMED, settings=None, settings_edition=0, placebo=False)
    request = inbound.request(header, EXACT)
    _, *parts = outbound.upload(header, sent.payload)
    got = inbound.upload(request, b"".join(inbound.chunks(request, iter(parts))))

    arrived = csr_array((got.times, got.purchases.indices, got.purchases.indptr), times.shape).toarray()
    assert (arrived[sent.customer_numbers][:, sent.item_numbers] == times).all()
    assert [got.hashes[32 * number] for number in sent.customer_numbers] == list(range(len(baskets)))
    assert sent.item_numbers.tolist() != list(range(21))


@given(spoilt(HEADER.SerializeToString()))
def test_an_accepted_header_is_within_every_limit(content):
    with suppress(RefuseError):
        request = inbound.stored_request(content, EXACT)
        assert 1 <= request.customers <= limits.MAX_CUSTOMERS
        assert 1 <= request.items <= limits.MAX_ITEMS
        assert 1 <= request.options.factors <= EXACT.max_factors
        assert request.settings is None or np.isfinite(list(request.settings.to_dict().values())).all()


@given(spoilt(PAYLOAD))
def test_an_accepted_payload_is_a_valid_binary_matrix(content):
    with suppress(RefuseError):
        purchases = inbound.upload(REQUEST, content).purchases
        purchases.check_format(full_check=True)
        assert purchases.toarray().max() == 1


@given(spoilt(PAYLOAD).filter(PAYLOAD.__ne__))
def test_a_payload_that_differs_from_its_commit_is_refused(content):
    commit = list(outbound.upload(HEADER, PAYLOAD))[-1]
    with pytest.raises(RefuseError):
        list(inbound.chunks(REQUEST, iter([pb.UploadPart(chunk=content), commit])))


@given(spoilt(outbound.certificate_request(certificates.new_key()).signing_request))
def test_only_a_p256_key_is_certified(content):
    with suppress(RefuseError):
        assert inbound.key_to_certify(pb.CertificateRequest(signing_request=content)).key_size == 256


@given(spoilt(DONE.SerializeToString()))
def test_a_status_that_the_store_accepts_is_possible(content):
    with suppress(ProtocolError, DecodeError):
        status = at_store.status(at_store.reply(pb.JobStatus.FromString(content)), customers=5)
        assert status.outcome.matched <= 5
        assert 0 <= status.done <= 1


@given(spoilt(np.arange(12, dtype="<f4").tobytes()))
def test_factors_that_the_store_accepts_give_finite_scores(content):
    with suppress(ProtocolError):
        download = at_store.Download(3, 4)
        download.add(at_store.reply(pb.FactorChunk(values=content)))
        factors = download.factors()
        assert np.isfinite(factors @ factors.T).all()


@pytest.fixture(scope="module")
def invite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("invite")
    Collator.init(folder / "state", "127.0.0.1:7443").invite("store", folder / "invite.json")
    return folder / "invite.json"


@given(st.data())
def test_a_spoilt_invite_is_refused_or_still_whole(invite, data):
    fields = unarmoured(invite.read_bytes())
    other = st.recursive(
        st.none() | st.integers() | st.text(max_size=5), lambda inner: st.lists(inner, max_size=2)
    )
    replaced = st.builds(
        lambda name, value: armoured(fields | {name: value}),
        st.sampled_from(sorted(fields)),
        other,
    )
    path = invite.with_name("spoilt.json")
    path.write_bytes(data.draw(spoilt(invite.read_bytes()) | replaced))
    with suppress(InputError):
        read = Invite.read(path)
        certificates.check_issued(
            certificates.load(read.credential.certificate), by=read.authority, to_key=read.credential.key
        )
        assert read.salt == b""


def mailed(text):
    """Wrapped, quoted, with typographic dashes and fixed spaces, between a greeting and a signature."""
    quoted = textwrap.indent(textwrap.fill(text, 60), ">\N{NO-BREAK SPACE}")
    return f"Hello,\n\n{quoted}\n\n-- \nThe collator".replace("--", "\N{EM DASH}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("handled", [str, mailed])
def test_an_invite_that_was_mailed_or_saved_again_is_the_same(invite, tmp_path, encoding, handled):
    (tmp_path / "saved.json").write_text(handled(invite.read_text()), encoding, newline="\r\n")
    assert Invite.read(tmp_path / "saved.json") == Invite.read(invite)
