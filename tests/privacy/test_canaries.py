"""Planted hosts, queries and IDs never reach the store, and planted customers and SKUs never leave it."""

import base64

import numpy as np
import pytest

from shared import harness
from shared.conditions import DAY, now
from shared.identity import identifier
from shared.utc import format_utc
from shared.wire.hashing import site_digest
from store_agent import Agent, RefusedError, TrainOptions, load_model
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
SITE, RARE_SITE, SENSITIVE_SITE = "zqpaper.example.com", "zqrare.example.com", "zqcancerclinic.example.com"

FAILING_JOB = f"""
from collator_service.partners.matches import Matches
def fail(*_): raise KeyError({HOST!r})
Matches.serials_of = fail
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
    when = format_utc(now() - 30 * DAY)
    with sample.logs.open("a") as logs, sample.orders.open("a") as orders:
        for person in [*sample.customers[:30], STRANGER]:
            logs.write(f"{person},https://{HOST}/,,,{when}\n{person},,{QUERY},{TOPIC},{when}\n")
        for site, visitors in ((SITE, 55), (RARE_SITE, 3), (SENSITIVE_SITE, 55)):
            logs.writelines(f"{person},https://{site}/,,,{when}\n" for person in sample.customers[:visitors])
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
    exact, short = pair.add_store("exact", *terms, 20, "--allow-sites"), pair.add_store("short", *terms, 500)
    strict = pair.add_store("strict", *terms, 20, "--audit-limit", 0)
    last = ("--method", "impute", "--imputation", "probs-last")

    def train(store, *options):
        model = out / f"{len(list(out.iterdir()))}.npz"
        return store("train", sample.orders, "--out", model, "--trials", 2, *options, check=False)

    sites = [word for site in (SITE, RARE_SITE, SENSITIVE_SITE) for word in ("--site", site)]
    results = [
        train(pair.store_agent),
        train(exact, *sites),
        train(exact, *last),
        train(strict, "--preset", "paper"),
    ]
    results += [train(pair.store_agent, *last), train(short)]
    for fault in (FAILING_JOB, FAILING_CALL):
        with planted(pair, fault):
            results.append(train(exact))
    results += [train(pair.store_agent, *sites), train(strict, *sites)]
    assert [result.returncode for result in results] == [0, 0, 0, 1, 1, 1, 1, 1, 1, 1]
    assert all("--release exact and --allow-sites" in result.stderr for result in results[-2:])
    assert f"no row for {SENSITIVE_SITE}, {RARE_SITE}." in results[1].stderr
    assert [sorted(load_model(model).site_names) for model in sorted(out.glob("*.npz"))] == [[], [SITE], []]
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


def test_a_site_goes_out_as_a_digest_and_only_its_row_comes_back(session):
    messages, _ = session
    assert (
        found([SITE, RARE_SITE, SENSITIVE_SITE], [t.content for t in messages if t.kind != "request"]) == []
    )
    assert not any(SITE.encode() in tapped.content for tapped in messages)
    assert any(site_digest(SITE) in tapped.content for tapped in messages)


def test_the_collators_log_names_nobody(session, pair, sample):
    log = pair.collator_log.read_bytes()
    assert b'"error": "KeyError"' in log
    assert found([*BROWSING, SITE, CUSTOMER, *sample.customers], [log]) == []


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
