"""Blind matching's cache and allowance, the cap, the link join, and people's rights."""

import re
import shutil

import numpy as np
import pyarrow as pa
import pytest

from collator_service import Collator
from collator_service.logs.store import LogStore
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from shared.errors import InputError, StateError
from shared.modes import Release
from shared.wire.hashing import POINT_BYTES
from store_agent import RefusedError, TrainOptions, load_model
from store_agent.partnership import joining, matching
from tests.scripted import refused_count, run_job, strangers


def asked(pair):
    """How many points the collator has sent since the tap was cleared."""
    points = sum(
        len(tapped.message.points)
        for tapped in pair.tap.to_store()
        if tapped.method == "Blind" and tapped.kind == "reply"
    )
    pair.tap.clear()
    return points // POINT_BYTES


def match(agent, progress=lambda stage, done: None):
    with joining.connected(agent.state) as (client, _):
        return matching.answer_questions(agent.state, client, progress)


def cached(pair, agent, customers):
    folder = Registry(Collator(pair.collator_state).state).named(agent.name).folder
    hashes = b"".join(matching.customer_hashes(agent.state, customers))
    return int((Matches(folder).serials_of(hashes) >= 0).sum())


def ingest(pair, people, **columns):
    Collator(pair.collator_state).ingest(
        pa.table({"user_id": people} | (columns or {"host": ["example.net"] * len(people)}))
    )


def test_later_runs_pay_only_for_new_people_and_a_new_key_pays_again(pair, sample, new_store):
    agent = new_store()
    assert agent.status().allowance.first == 60
    pair.tap.clear()
    assert (match(agent), asked(pair), match(agent), asked(pair)) == (0, 60, 0, 0)
    ingest(pair, ["newcomer@example.com", "panelist-7"])
    assert (match(agent), asked(pair)) == (0, 1), "an ID that the two do not share is never asked about"
    token = agent.link_tokens(sample.customers[:1])
    agent.rotate_key()
    assert agent.link_tokens(sample.customers[:1]) != token
    assert (match(agent), asked(pair), cached(pair, agent, sample.customers)) == (0, 61, 60)


def test_a_spent_allowance_trains_on_the_cached_matches_and_says_so(pair, new_store, baskets):
    agent = new_store()
    agent.set_allowance(first=30, monthly=10)
    pair.tap.clear()
    got = run_job(agent.state.root, baskets)
    assert asked(pair) == got.asked == 40
    assert 39 <= got.matched <= 40
    assert "allowance is spent" in got.notices[0]
    agent.set_allowance(first=int(re.search(r"allowance --first (\d+)", got.notices[0])[1]))
    assert (match(agent), cached(pair, agent, list(baskets))) == (0, 60)


def test_opaque_ids_match_only_where_the_invite_says_so(pair, new_store):
    numbers = [str(17850 + n) for n in range(25)]
    ingest(pair, numbers)
    baskets = {number: [n % 3] for n, number in enumerate(numbers)}
    assert run_job(new_store(shared_ids=True).state.root, baskets).matched == 25
    with pytest.raises(RefusedError, match=r"25 in all.* 0 of the customers' IDs are e-mail addresses"):
        run_job(new_store().state.root, baskets)


def test_the_cap_on_matched_people_runs_across_jobs_and_counts_refused_ones(pair, new_store, baskets):
    agent, people = new_store(max_matched=30, customers=100), list(baskets.items())
    assert refused_count(pair, agent, dict(people[:10]) | strangers(10)) == 10
    got = run_job(agent.state.root, dict(people[10:]))
    assert (got.matched, "cap" in got.notices[0]) == (20, True)
    Collator(pair.collator_state).amend(agent.name, max_matched=100)
    assert run_job(agent.state.root, baskets).matched == 60


def test_a_person_matched_twice_counts_once(pair, new_store, sample, baskets):
    Collator(pair.collator_state).link(
        pa.table({"user_id": sample.customers[:1], "phone": ["+44 20 7946 0018"]})
    )
    got = run_job(new_store().state.root, baskets | {"+442079460018": baskets[sample.customers[0]]})
    assert got.matched == 60
    assert np.allclose(got.customer_factors[0], got.customer_factors[-1], atol=0.05)


def test_the_link_join_reads_only_the_stores_hosts_and_drops_a_shared_token(pair, new_store):
    agent = new_store(release=Release.EXACT, link_host=("shop.example.org",), min_matched=30)
    customers = [f"linked{n}@example.org" for n in range(24)]
    tokens = agent.link_tokens(customers)
    visits = [
        (f"panel-{n}", f"https://{'shop' if n < 22 else 'elsewhere'}.example.org/?a=1&sl_id={token}")
        for n, token in enumerate(tokens)
    ]
    people, urls = zip(*visits, ("a-friend", visits[0][1]), strict=True)
    ingest(pair, list(people), url=list(urls))
    baskets = {customer: [n % 3] for n, customer in enumerate(customers)}
    baskets |= strangers(6)
    assert refused_count(pair, agent, baskets) == 21
    Collator(pair.collator_state).amend(agent.name, link_host=())
    assert refused_count(pair, agent, baskets) == 0
    assert not LogStore(Collator(pair.collator_state).state.logs).link_tokens(["shop.example.org"])


def test_revoking_a_store_deletes_its_link_tokens_and_no_others(pair, new_store):
    collator, hosts = Collator(pair.collator_state), ["leaving.example.org", "staying.example.org"]
    agents = [new_store(link_host=(host,)) for host in hosts]
    urls = [
        f"https://{h}/?sl_id={a.link_tokens(['x@example.org'])[0]}"
        for h, a in zip(hosts, agents, strict=True)
    ]
    ingest(pair, ["panel-a", "panel-b"], url=urls)
    logs = LogStore(collator.state.logs)
    assert [len(logs.link_tokens([host])) for host in hosts] == [1, 1]
    pair.collator("revoke", agents[0].name)
    assert [len(logs.link_tokens([host])) for host in hosts] == [0, 1]

    registry = Registry(collator.state)
    registry.remove(partner := registry.named(agents[1].name))  # as far as a revoke that was cut off got
    with pytest.raises(InputError, match="No partner"):
        collator.revoke(partner.name)
    assert not logs.link_tokens(hosts) and not partner.folder.exists()


def test_each_side_forgets_a_person_for_good(pair, sample, new_store, tmp_path):
    agent, (left_store, left_collator) = new_store(), sample.customers[-2:]
    agent.train(sample.orders, tmp_path / "model.npz", TrainOptions(trials=1))
    agent.train(sample.orders, tmp_path / "trial.npz", TrainOptions(trials=1), tune=False)
    shutil.copy(tmp_path / "model.npz", tmp_path / "copy.npz")
    with pytest.raises(StateError, match="mistyped"):
        agent.forget([left_store.upper()], tmp_path / "mistyped.npz")
    for name in ("model.npz", "trial.npz"):
        assert load_model(tmp_path / name).find_customer(left_store) is None
    assert agent.forget([left_store], tmp_path / "copy.npz") == 1
    assert "People erased: 1" in pair.collator("forget", left_collator).stdout
    assert cached(pair, agent, [left_collator]) == 0
    ingest(pair, [left_collator, "someone@example.com"])
    done = agent.train(sample.orders, tmp_path / "model.npz", TrainOptions(trials=1))
    assert (done.customers, done.matched) == (59, 58)


def test_a_customer_erased_during_the_matching_is_not_uploaded(pair, sample, new_store, tmp_path):
    agent = new_store()
    pair.tap.clear()

    def erase(stage, done):
        if stage == "Matching":
            agent.forget(sample.customers[:1])

    with pytest.raises(InputError, match="has been erased"):
        agent.train(sample.orders, tmp_path / "model.npz", progress=erase)
    assert "Upload" not in {tapped.method for tapped in pair.tap.messages()}


def test_a_person_erased_while_their_page_is_open_is_not_cached(pair, new_store, monkeypatch):
    ingest(pair, ["meanwhile@example.com"])
    agent, evaluated_page = new_store(), matching.outbound.evaluated_page

    def late(*page):
        Collator(pair.collator_state).forget(["meanwhile@example.com"])
        return evaluated_page(*page)

    monkeypatch.setattr(matching.outbound, "evaluated_page", late)
    assert (match(agent), cached(pair, agent, ["meanwhile@example.com"])) == (0, 0)


def test_many_pages_resume_after_an_interruption(pair, new_store):
    people = [f"many{n}@example.com" for n in range(16 * matching.MIN_PAGE)]
    ingest(pair, people)
    agent, seen = new_store(), []

    def interrupt(stage, done):
        seen.append(done)
        if done > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        match(agent, interrupt)
    assert seen == sorted(seen)
    assert cached(pair, agent, people[::10]) > 0
    with joining.connected(agent.state) as (client, terms):
        left = client.call(
            "StartMatching", matching.outbound.matching_key(agent.state.matching_key())
        ).identifiers
    assert left < terms.identifiers
    assert (match(agent), cached(pair, agent, people[::10])) == (0, len(people[::10]))
    assert agent.status(offline=True).allowance.left > 0, "the interruption must not use up the allowance"
