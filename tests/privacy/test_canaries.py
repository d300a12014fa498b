"""Planted hosts, queries and IDs never reach the store, and planted customers and SKUs never leave it."""

import base64

import numpy as np
import pytest

from shared import harness
from shared.identity import identifier
from store_agent import Agent, RefusedError, TrainOptions
from store_agent.partnership import matching
from tests.privacy.searching import contents_of, found
from tests.scripted import planted

HOST, QUERY, TOPIC = "zqcanaryhost.example.com", "zqcanaryquery", "zqcanarytopic"
STRANGER = "zqcanarystranger@example.net"
BROWSING = [HOST, "zqcanaryhost", "zqcanaryqueri", QUERY, TOPIC, STRANGER]
CUSTOMER, NUMBER, SKU, TITLE = (
    "zqcanarycustomer@example.org",
    "zq-4711-canary",
    "ZQ-CANARY-SKU",
    "Zqcanary title",
)

FAILING_JOB = f"""
from collator_service.pipeline import join
def fail(*_): raise KeyError({HOST!r})
join._recognise = fail
"""
FAILING_CALL = f"""
from collator_service.server.service import Service
def fail(*_): raise KeyError({HOST!r})
Service.Hello = fail
"""
LEAKY_GATE = """
import grpc
from collator_service import gate
gate.refusal_status = lambda error: (grpc.StatusCode.UNKNOWN, repr(error))
"""


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    sample = harness.write_sample(tmp_path_factory.mktemp("sample"), people=60)
    when = "2024-01-05T10:00:00+00:00"
    with sample.logs.open("a") as logs, sample.orders.open("a") as orders:
        for person in [*sample.customers[:30], STRANGER]:
            logs.write(f"{person},https://{HOST}/,,,{when}\n{person},,{QUERY},{TOPIC},{when}\n")
        for customer in (CUSTOMER, NUMBER, *sample.customers[:5]):
            orders.write(f"{customer},{SKU},{TITLE},{when}\n")
    return sample


@pytest.fixture(scope="module")
def pair(sample):
    with harness.pair(
        logs=sample.logs, min_matched=20, least_cohort=10, shared_ids=False, collator_seed=1, store_seed=2
    ) as pair:
        yield pair


@pytest.fixture(scope="module")
def session(pair, sample, tmp_path_factory):
    """Jobs that succeed and jobs that fail, under both releases and both matchings."""
    out = tmp_path_factory.mktemp("out")
    terms = ("--release", "exact", "--matching", "shared-salt", "--min-matched")
    exact, short = pair.add_store("exact", *terms, 20), pair.add_store("short", *terms, 500)
    strict = pair.add_store("strict", *terms, 20, "--audit-limit", 0)
    last = ("--method", "impute", "--imputation", "probs-last")

    def train(store, *options):
        model = out / f"{len(list(out.iterdir()))}.npz"
        return store("train", sample.orders, "--out", model, "--trials", 2, *options, check=False)

    results = [train(pair.store_agent), train(exact), train(exact, *last), train(strict, "--preset", "paper")]
    results += [train(pair.store_agent, *last), train(short)]
    for fault in (FAILING_JOB, FAILING_CALL):
        with planted(pair, fault):
            results.append(train(exact))
    assert [result.returncode for result in results] == [0, 0, 0, 1, 1, 1, 1, 1]
    printed = [(result.stdout + result.stderr).encode() for result in results]
    files = list(contents_of(out, pair.store_state, exact.state, short.state, strict.state))
    return pair.tap.messages(), [*printed, *files]


def test_no_browsing_reaches_the_store(session):
    messages, at_store = session
    assert found(BROWSING, [tapped.content for tapped in messages if tapped.kind != "request"]) == []
    assert found(BROWSING, at_store) == []
    assert found([SKU, CUSTOMER], at_store) == [SKU, CUSTOMER], "the search must be able to read a model"


def test_no_customer_or_sku_reaches_the_collator(session, pair, sample):
    messages, _ = session
    sent = [tapped.content for tapped in messages if tapped.kind == "request"]
    assert found([CUSTOMER, NUMBER, SKU, TITLE, *sample.customers], sent) == []
    assert found([CUSTOMER, NUMBER, SKU, TITLE], contents_of(pair.collator_state)) == []


def test_the_collators_log_names_nobody(session, pair, sample):
    log = pair.collator_log.read_bytes()
    assert b'"error": "KeyError"' in log
    assert found([*BROWSING, CUSTOMER, *sample.customers], [log]) == []


def test_the_search_catches_a_gate_that_lets_exception_text_out(session, pair):
    with planted(pair, FAILING_CALL + LEAKY_GATE):
        assert HOST not in pair.store_agent("jobs", check=False).stderr
    assert HOST in found(BROWSING, [tapped.content for tapped in pair.tap.to_store()])


def test_the_search_catches_a_store_that_forgets_its_salt(session, pair, sample, monkeypatch):
    monkeypatch.setattr(
        matching, "customer_hashes", lambda state, keys, progress: list(map(identifier, keys))
    )
    agent = Agent(pair.store_state)
    with pytest.raises(RefusedError):
        agent.fit(agent.read(sample.orders), TrainOptions(trials=1))
    assert found([CUSTOMER], [tapped.content for tapped in pair.tap.to_collator()]) == [CUSTOMER]


@pytest.mark.parametrize("lead", range(3))
def test_the_search_sees_through_encodings(lead):
    plain = b"x" * lead + HOST.encode() + b"yz"
    for content in (plain.upper(), plain.hex().encode(), base64.b64encode(plain), np.array([HOST]).tobytes()):
        assert found([HOST], [content]) == [HOST]
