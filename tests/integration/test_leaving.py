"""The end of a partnership, by either side."""

import pytest

from collator_service import Collator, journal
from shared.errors import StateError
from store_agent import Agent, TrainOptions, load_model
from tests.operation.faults import free_address
from tests.scripted import stub_of, upload_parts


def folders(pair):
    return set((pair.collator_state / "partners").iterdir())


def last_entry(pair):
    entry = journal.entries(Collator(pair.collator_state).state)[-1]
    return entry["action"], entry["store"]


def test_status_shows_a_revocation_and_remembers_it(pair, new_store, monkeypatch):
    agent, collator = new_store(), Collator(pair.collator_state)
    assert (agent.status().standing, agent.status(offline=True).standing) == ("active", "unknown")
    collator.amend(agent.name, min_matched=21)
    assert last_entry(pair) == ("amend", agent.name)
    collator.revoke(agent.name)
    assert last_entry(pair) == ("revoke", agent.name)
    assert "REVOKED" in pair.store_agent("status", "--state", agent.state.root).stdout
    monkeypatch.setenv("SIDELIGHT_COLLATOR_ADDRESS", free_address())
    assert agent.status().standing == "revoked"
    monkeypatch.undo()
    assert agent.leave() is None


def test_a_store_that_leaves_is_deleted_and_keeps_its_erasures(pair, new_store, sample, baskets, tmp_path):
    before, agent, model = folders(pair), new_store(), tmp_path / "model.npz"
    agent.forget(sample.customers[:1])
    with stub_of(agent.state.root) as stub:
        stub.Upload(iter(upload_parts(agent.state.root, baskets)))
    assert "holds nothing more" in pair.store_agent("leave", "--state", agent.state.root).stdout

    assert folders(pair) == before
    assert agent.name not in {partner.name for partner in Collator(pair.collator_state).status().partners}
    assert last_entry(pair) == ("leave", agent.name)
    assert agent.status().standing == "left"
    assert b"PRIVATE KEY" not in agent.state.path.read_bytes()
    with pytest.raises(StateError, match="has left"):
        agent.train(sample.orders, model)
    assert agent.train(sample.orders, model, TrainOptions(trials=1), alone=True).customers == 59
    assert agent.forget(sample.customers[1:2]) == 1
    assert load_model(model).find_customer(sample.customers[1]) is None


def test_a_store_can_leave_a_collator_that_is_away_and_tell_it_later(pair, new_store, monkeypatch):
    before, agent = folders(pair), new_store()
    monkeypatch.setenv("SIDELIGHT_COLLATOR_ADDRESS", free_address())
    monkeypatch.setenv("SIDELIGHT_CONNECT_SECONDS", "0.01")
    assert "does not answer" in agent.leave()
    assert agent.status().standing == "left" and folders(pair) != before
    monkeypatch.undo()
    assert (agent.leave(), agent.leave(), folders(pair)) == (None, None, before)


def test_only_a_store_that_has_left_may_join_another_collator(new_store, tmp_path):
    agent, other = new_store(), Collator.init(tmp_path / "other", free_address())
    agent.set_allowance(first=1_000_000)
    agent.forget(["gone@example.com"])
    other.invite("store", tmp_path / "invite")
    with pytest.raises(StateError, match="store-agent leave"):
        Agent.join(agent.state.root, tmp_path / "invite")
    agent.leave()
    with other.serving():
        status = Agent.join(agent.state.root, tmp_path / "invite").status()
    assert (status.standing, status.erased_customers, status.allowance.first) == ("active", 1, 0)
