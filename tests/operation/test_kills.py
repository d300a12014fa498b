"""SIGKILL, or a cut connection, at each stage."""

import pytest

from shared import harness
from shared.harness.processes import finish
from store_agent import Agent
from tests.operation.faults import (
    Relay,
    damaged_databases,
    draws,
    factors,
    is_alive,
    leftovers,
    needs_proc,
    wait_for,
)

pytestmark = needs_proc


def assert_clean(site):
    wait_for(lambda: not leftovers(site.pair.directory))
    assert not damaged_databases(site.pair.directory)


def test_one_train_outlasts_a_killed_collator_at_every_stage(new_site):
    site, state = new_site, new_site.pair.collator_state
    stages = ["matching", "upload", "queued", "edition", "training", "result", "download"]
    site.traps.arm(stages[0])
    training, seen = site.start_training(), {}
    for stage, following in zip(stages, [*stages[1:], None], strict=True):
        held = site.traps.caught(stage, training)
        site.pair.kill_collator()
        wait_for(lambda held=held: not is_alive(held))  # a worker ends with its server
        site.traps.release()
        site.traps.arm(*filter(None, [following]))
        seen[stage] = draws(state)
        if not following:  # what the job's audit leaves, if the kill finds it reading the logs
            (site.pair.directory / "tmp" / ".sidelight-audit.scratch").mkdir()
            (site.pair.directory / "tmp" / ".sidelight-audit.part").touch()
        site.pair.start_collator()
    assert "Waiting for the collator" in finish(training).stderr

    assert seen["edition"] == {}
    assert len(seen["training"]) == 12
    assert seen["training"] == draws(state)
    assert site.collator.status().edition.number == 1
    assert [job.state for job in site.collator.jobs()] == ["done"]
    assert_clean(site)
    interrupted = factors(site.model)
    site.train()
    assert factors(site.model) == interrupted


def test_a_store_killed_at_every_stage_keeps_its_model_and_completes_when_run_again(site):
    last_good, expected, drawn = site.model.read_bytes(), factors(site.model), draws(site.pair.collator_state)
    Agent(site.pair.store_state).rotate_key()  # so that there is something to match
    for stage in ["matching", "upload", "training", "download", "saving"]:
        site.traps.arm(stage)
        site.traps.caught(stage, site.start_training())
        site.pair.kill_stores()
        site.traps.release()
        assert site.model.read_bytes() == last_good
    assert leftovers(site.pair.store_state), "the last kill should have left a draft of the model"

    site.train()
    assert factors(site.model) == expected
    assert draws(site.pair.collator_state) == drawn
    assert all(job.finished for job in site.collator.jobs())
    assert_clean(site)


def test_a_connection_cut_at_every_stage_costs_neither_the_run_nor_a_second_job(site, request):
    expected, jobs = factors(site.model), len(site.collator.jobs())
    Agent(site.pair.store_state).rotate_key()
    relay = Relay(int(site.pair.address.rpartition(":")[2]))
    request.addfinalizer(relay.close)
    stages = ["matching", "upload", "training", "download"]
    site.traps.arm(*stages)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(site.pair.store_agent.environment, "SIDELIGHT_COLLATOR_ADDRESS", relay.address)
        training = site.start_training()
    for stage in stages:
        site.traps.caught(stage, training)
        relay.cut()
        site.traps.release(stage)
    finish(training)

    assert relay.connections >= len(stages)
    assert factors(site.model) == expected
    assert len(site.collator.jobs()) == jobs + 1
    assert_clean(site)


def test_a_killed_ingest_stores_nothing_and_a_second_one_draws_each_newcomer_once(site, tmp_path):
    logs = harness.write_sample(tmp_path, people=5).logs
    logs.write_text(logs.read_text().replace("customer0", "killed-ingest"))
    state, before = site.pair.collator_state, site.collator.status()
    drawn = draws(state)
    site.pair.stop_collator()  # or its housekeeping might draw the newcomers first

    for stage, people in [("ingest", before.people), ("edition", before.people + 5)]:
        site.traps.arm(stage)
        ingest = site.pair.collator.start("ingest", logs)
        site.traps.caught(stage, ingest)
        ingest.kill()
        ingest.communicate()
        site.traps.release()
        assert site.collator.status().people == people
        assert draws(state) == drawn

    site.pair.collator("ingest", logs)
    assert site.collator.status().rows["host"] == before.rows["host"] + 5 * 16
    assert draws(state).items() >= drawn.items()
    assert len(draws(state)) == len(drawn) + 5
    assert_clean(site)
