"""A collator with the store's true addresses, and all that it was sent, looks for them in an upload."""

import hashlib

import pytest

from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from collator_service.state import State
from shared import harness
from shared.identity import identifier
from shared.wire import hashing
from tests.scripted import run_job

STRANGERS = [f"stranger{n}@example.org" for n in range(20)]
NUMBERS = [str(17850 + n) for n in range(10)]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """For each matching: the uploaded hashes, the collator's cache, and every 32 bytes that it holds."""
    sample = harness.write_sample(tmp_path_factory.mktemp("sample"), people=12)
    baskets = {customer: [n % 4] for n, customer in enumerate([*sample.customers, *STRANGERS, *NUMBERS])}
    with harness.pair(
        logs=sample.logs, min_matched=6, least_cohort=4, least_support=2, shared_ids=False
    ) as pair:
        salted = pair.add_store("salted", "--matching", "shared-salt", "--min-matched", 6)
        views = {}
        for name, state in (("store", pair.store_state), ("salted", salted.state)):
            pair.tap.clear()
            run_job(state, baskets)
            partner = Registry(State(pair.collator_state)).named(name)
            sent = pair.tap.to_collator()
            payload = b"".join(tapped.message.chunk for tapped in sent if tapped.method == "Upload")
            uploaded = list(hashing.split(payload[: 32 * len(baskets)], 32))
            held = {partner.salt.ljust(32, b"\0")} | {
                tapped.content[start : start + 32]
                for tapped in sent
                if tapped.method != "Upload"
                for start in range(len(tapped.content) - 31)
            }
            cached = Matches(partner.folder).serials_of(b"".join(uploaded)) >= 0
            views[partner.terms.matching] = set(uploaded), int(cached.sum()), held
        return sample.customers, views


def recognised(addresses, uploaded, held):
    """Try each held value as a salt, as a prefix, and as the key of RFC 9497."""
    digests = [identifier(address) for address in addresses]
    guesses = [digests]
    for value in held:
        guesses.append(hashing.salted_hashes(value, digests))
        guesses.append([hashlib.sha256(value + digest).digest() for digest in digests])
        guesses.append(hashing.keyed_hashes(value, digests))
    return {
        address
        for guess in guesses
        for address, hash in zip(addresses, guess, strict=True)
        if hash in uploaded
    }


def test_under_blind_matching_it_knows_only_those_it_asked_about(seen):
    own_people, views = seen
    uploaded, cached, held = views["blind"]
    assert cached == len(own_people)
    assert recognised([*STRANGERS, *NUMBERS], uploaded, held) == set()


def test_the_same_attempt_reverses_every_address_under_a_shared_salt(seen):
    uploaded, _, held = seen[1]["shared-salt"]
    assert recognised([*STRANGERS, *NUMBERS], uploaded, held) == set(STRANGERS)
