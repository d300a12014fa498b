"""Damaged copies of a store's own messages, sent to its own collator over mutual TLS."""

import secrets
import time
from collections import Counter

import grpc

from shared.harness.sample import INTERESTS
from shared.recipe.options import TrainOptions
from shared.wire import certificates, hashing
from shared.wire import collator_pb2 as pb
from shared.wire.codes import Refusal, to_wire
from shared.wire.contract import check_reply
from shared.wire.invite import Invite
from shared.wire.transport import open_channel
from store_agent import Agent
from store_agent.partnership import outbound
from tests.operation.faults import WAIT_SECONDS, events, footprint

METHODS = pb.DESCRIPTOR.services_by_name["Collator"].methods_by_name
CODES = {to_wire(refusal): refusal for refusal in Refusal}
SECRETS = [word.encode() for word in ("example.com", *INTERESTS)]
"""Every ID, host, query and topic of the sample holds one of these."""
MAX_GROWTH_MB = 16
MAX_TRIES = 5
"""For each malformed message wanted. Damage can leave a message valid."""


def send_malformed(pair, sample, count, rng):
    """Until `count` have been refused. The sender is a partner of its own, since it may change its key."""
    agent = Agent(pair.add_store("garbler", "--min-matched", 6).state)
    pair.collator("invite", "never joins", "--out", pair.directory / "unused.invite")
    own, invite = agent.state.partnership(), Invite.read(pair.directory / "unused.invite")
    originals, refused, valid, settled = _originals(agent, sample), Counter(), 0, None
    with (
        open_channel(own.address, own.authority, own.credential) as partner,
        open_channel(invite.address, invite.authority, invite.credential) as invited,
    ):
        while refused.total() < count:
            assert valid < MAX_TRIES * count, "the collator accepts nearly anything"
            method = rng.choice(list(originals))
            parts = [part.SerializeToString() for part in originals[method]]
            if method == "Upload":
                parts[0] = _with_new_key(originals[method][0])
            if method == "Unblind" and rng.random() < 0.1:
                parts[0] = _open_page(partner, agent)
            at = rng.randrange(len(parts))
            parts[at] = _damaged(parts[at], rng)
            if method == "Upload" and at == 0:  # a header that is still valid must not cost a whole job
                parts.pop()
            refusal, _ = _call(invited if method == "Enrol" else partner, method, parts)
            refused.update([refusal] if refusal else [])
            valid += not refusal
            if settled is None and refused.total() >= count // 5:
                settled = footprint(pair.server.pid)

    assert pair.server.poll() is None
    last, log = footprint(pair.server.pid), pair.collator_log.read_bytes()
    assert last.megabytes - settled.megabytes < MAX_GROWTH_MB, (settled, last)
    assert not any(word in log for word in SECRETS) and b"Traceback" not in log
    assert not events(pair.collator_log, "call_error")
    return (
        f"no crash, no leak, {len(refused)} kinds of fixed refusal ({valid:,} more were still valid); "
        f"the server after a fifth: {settled}; at the end: {last}"
    )


def _originals(agent, sample):
    orders = agent.read(sample.orders)
    hashes = [secrets.token_bytes(hashing.HASH_BYTES) for _ in orders.customer_ids]
    header = outbound.header(
        bytes(16),
        b"",
        orders.purchases,
        TrainOptions(factors=8),
        settings=None,
        settings_edition=0,
        placebo=False,
    )
    job = [outbound.job_reference(bytes(range(16)))]
    return {
        "Enrol": [outbound.certificate_request(certificates.new_key())],
        "Hello": [outbound.versions()],
        "StartMatching": [outbound.matching_key(agent.state.matching_key())],
        "Blind": [outbound.page_request(4)],
        "Unblind": [outbound.evaluated_page(1, bytes(192))],
        "Upload": list(outbound.upload(header, outbound.shuffle(hashes, orders.purchases, None).payload)),
        **dict.fromkeys(["Watch", "Close"], job),
        "Download": [pb.DownloadRequest(job=bytes(16), skip=1)],
        **{method: [outbound.nothing()] for method in ("Renew", "ListJobs")},
    }


def _with_new_key(part):
    """A key that has been used would be answered without a look at the rest."""
    part.header.key = secrets.token_bytes(16)
    return part.SerializeToString()


def _open_page(channel, agent):
    """The right answer to a real page, so that damage to it reaches the proof."""
    key = agent.state.matching_key()
    _call(channel, "StartMatching", [outbound.matching_key(key).SerializeToString()])
    _, [page] = _call(channel, "Blind", [outbound.page_request(2).SerializeToString()])
    answer = hashing.evaluate(key, page.points) if page.points else b""
    return outbound.evaluated_page(page.page, answer).SerializeToString()


def _damaged(content, rng):
    at = rng.randrange(len(content) + 1)
    head, tail = content[:at], content[at:]
    return rng.choice(
        [
            head,
            head + bytes([rng.randrange(256)]) + tail[1:],
            head + b"\xff" * rng.randint(1, 12) + tail,
            head + rng.randbytes(rng.randint(1, 64)),
            head + rng.choice(SECRETS) + tail,
            rng.randbytes(rng.choice([1, 30, 1000, 100_000])),
        ]
    )


def _call(channel, method, parts):
    """The refusal, if any, and the replies. Both are checked against the contract."""
    call, kind = channel.stream_stream(f"/sidelight.v1.Collator/{method}"), METHODS[method].output_type.name
    while True:
        try:
            contents = list(call(iter(parts), timeout=WAIT_SECONDS))
        except grpc.RpcError as error:
            refusal = CODES[error.details()]
            assert refusal != Refusal.COLLATOR_FAILED, (method, parts)
            if refusal != Refusal.MAX_CALL_RATE:  # that one never reached the checker
                return refusal, []
            time.sleep(0.2)
        else:
            assert not any(word in content for word in SECRETS for content in contents)
            replies = [getattr(pb, kind).FromString(content) for content in contents]
            for reply in replies:
                check_reply(reply)
            return None, replies
