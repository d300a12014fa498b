"""What each party can find out by asking: the cap on a store's IDs, and the collator's allowance."""

import pytest

from collator_service import Collator
from collator_service.partners.cap import Cap
from collator_service.partners.registry import Registry
from store_agent import Agent, RefusedError
from store_agent.partnership.allowance import Balance
from tests.integration.test_matching import ingest
from tests.operation.faults import events, wait_for
from tests.scripted import planted, refused_count, run_job, strangers

COUNTING_GATE = """
from collator_service import gate
honest = gate.final_status
def counting(job):
    status = honest(job)
    status.outcome.matched = job.outcome.matched
    return status
gate.final_status = counting
"""


def usage(pair, agent):
    state = Collator(pair.collator_state).state
    return Cap(state, Registry(state).named(agent.name)).usage()


def join_again(pair, agent, folder):
    Collator(pair.collator_state).invite(agent.name, folder / "again", again=True)
    Agent.join(agent.state.root, folder / "again")


def test_a_refusal_is_the_same_whoever_was_known(pair, new_store, baskets):
    agent, known = new_store(customers=100), dict(list(baskets.items())[:1])

    def answers():
        for upload in (known | strangers(19), strangers(20)):
            pair.tap.clear()
            with pytest.raises(RefusedError) as refused:
                run_job(agent.state.root, upload)
            yield str(refused.value), [t.content for t in pair.tap.to_store() if t.method == "Watch"][-1]

    assert len(set(answers())) == 1
    with planted(pair, COUNTING_GATE):
        assert len(set(answers())) == 2


def test_an_upload_too_small_to_succeed_is_not_looked_up_and_sets_no_cap(pair, new_store, baskets):
    agent = new_store()
    assert refused_count(pair, agent, dict(list(baskets.items())[:1])) == 0
    assert (usage(pair, agent).counted, usage(pair, agent).limit) == (0, None)


def test_misses_spend_the_cap_and_both_operators_are_told(pair, new_store, baskets, tmp_path):
    agent, people = new_store(), list(baskets.items())
    first = dict(people[:30]) | strangers(10)
    assert run_job(agent.state.root, first).notices == ()
    assert refused_count(pair, agent, strangers(20, "guess")) == 0

    join_again(pair, agent, tmp_path)
    agent.rotate_key()
    got = run_job(agent.state.root, baskets)
    assert (got.matched, "cap" in got.notices[0]) == (30, True), "only those already counted still match"
    assert vars(usage(pair, agent)) == {"counted": 60, "limit": 60, "turned_away": 30}
    wait_for(lambda: agent.name in {event["partner"] for event in events(pair.collator_log, "cap_reached")})
    assert f"collator amend '{agent.name}' --customers 90" in pair.collator("status").stdout

    pair.collator("amend", agent.name, "--customers", 90)
    got = run_job(agent.state.root, baskets)
    assert (got.matched, got.notices) == (60, ())


def test_the_size_in_the_invite_bounds_the_first_upload(pair, new_store, baskets):
    assert run_job(new_store(customers=20).state.root, baskets).matched == 30


def test_the_allowance_starts_at_the_first_matching_and_a_new_invite_does_not_lift_it(
    pair, new_store, baskets, tmp_path
):
    agent = new_store()
    ingest(pair, [f"late{n}@example.com" for n in range(40)])
    assert agent.status().allowance.provisional
    assert "60 identifiers at joining, but 100" in run_job(agent.state.root, baskets).notices[0]
    assert agent.status().allowance == Balance(first=100, monthly=3, spent=100, left=3, provisional=False)

    ingest(pair, list(strangers(500, "guess")))
    join_again(pair, agent, tmp_path)
    got = run_job(agent.state.root, baskets)
    assert (got.asked, "497 of the collator's identifiers were not matched" in got.notices[0]) == (3, True)
