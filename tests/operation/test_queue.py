"""The queue, its workers, and the commands that work while the server runs."""

import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from scipy.sparse import csr_array

from shared import harness
from shared.errors import SidelightError
from shared.harness.processes import finish
from shared.recipe.options import TrainOptions
from store_agent import Agent
from store_agent.partnership import inbound, matching, outbound
from store_agent.partnership.joining import connected
from tests.operation.faults import (
    descendants,
    draws,
    events,
    factors,
    is_alive,
    leftovers,
    needs_proc,
    wait_for,
)

pytestmark = needs_proc


def submit(agent, orders, *, items=None):
    """Queue a job and leave it. `train` would wait for it, and cancel the one before."""
    read = agent.read(orders)
    cells = read.purchases
    purchases = csr_array(
        (cells.data, cells.indices, cells.indptr), (cells.shape[0], items or cells.shape[1])
    )
    sent = outbound.shuffle(
        matching.customer_hashes(agent.state, read.customer_keys.tolist()), purchases, None
    )
    options = TrainOptions(factors=64, trials=1)
    header = outbound.header(
        secrets.token_bytes(16), b"", purchases, options, settings=None, settings_edition=0, placebo=False
    )
    with connected(agent.state) as (client, _):
        return inbound.job_id(client.upload(outbound.upload(header, sent.payload))).hex()


def test_stores_take_turns_and_either_side_lists_and_cancels(site):
    eager, modest = Agent(site.pair.store_state), site.join("modest")
    site.traps.arm("training")
    first = submit(eager, site.sample.orders)
    worker = site.traps.caught("training")
    second, third = submit(eager, site.sample.orders), submit(eager, site.sample.orders)
    other = submit(modest, site.sample.orders)

    listed = [(job["job"], job["state"]) for job in site.pair.collator.json("jobs")["jobs"][:4]]
    assert listed == [(other, "queued"), (third, "queued"), (second, "queued"), (first, "running")]
    assert [job["job"] for job in site.pair.store_agent.json("jobs")["jobs"][:3]] == [third, second, first]

    site.pair.store_agent("cancel", third)
    site.traps.arm("training")
    site.pair.collator("cancel", first)
    wait_for(lambda: not is_alive(worker))
    wait_for(lambda: site.job(other).state == "running")
    assert site.job(second).state == "queued"

    modest.cancel(other)
    wait_for(lambda: site.job(second).state == "running")
    eager.cancel(second)
    jobs = {first, second, third, other}
    assert {site.ended(job) for job in jobs} == {"cancelled"}
    wait_for(lambda: jobs <= {event["job"] for event in events(site.pair.collator_log, "job_finished")})
    wait_for(lambda: not leftovers(site.pair.collator_state))


def test_a_store_that_is_revoked_during_its_job_is_told_so(site):
    agent = site.join("leaving")
    site.traps.arm("training")

    def revoke(stage, done):
        if stage == "Joining" and not worker:
            worker.append(site.traps.caught("training"))
            site.collator.revoke("leaving")

    worker = []
    with pytest.raises(SidelightError, match="revoked"):
        agent.fit(agent.read(site.sample.orders), progress=revoke)
    wait_for(lambda: not is_alive(worker[0]))


def test_a_killed_worker_fails_its_own_job_alone(site):
    last_good, server = site.model.read_bytes(), site.pair.server
    site.traps.arm("result")
    training = site.start_training()
    worker = site.traps.caught("result", training)
    assert Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n"
    os.kill(worker, signal.SIGKILL)  # as the memory killer would
    failed = finish(training, check=False)
    assert failed.returncode == 1
    assert "ran out of memory at the collator" in failed.stderr
    assert site.model.read_bytes() == last_good
    wait_for(lambda: not leftovers(site.pair.collator_state))

    expected = factors(site.model)
    for pid in descendants(server.pid):  # nor does the next job depend on any idle process
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    site.train()
    assert factors(site.model) == expected
    assert server.poll() is None


def test_a_job_past_its_memory_limit_fails_alone(site):
    site.pair.stop_collator()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(site.pair.collator.environment, "SIDELIGHT_JOB_MEMORY_MB", "600")
        site.pair.start_collator()
    agent = Agent(site.pair.store_state)
    huge, small = submit(agent, site.sample.orders, items=2_000_000), submit(agent, site.sample.orders)
    assert site.ended(huge) == "out_of_memory"
    assert site.ended(small) == "done"
    agent.cancel(small)


def test_a_job_that_hangs_is_ended_at_its_time_limit(site):
    site.pair.stop_collator()
    site.traps.arm("training")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(site.pair.collator.environment, "SIDELIGHT_JOB_HOURS", str(2 / 3600))
        site.pair.start_collator()
    try:
        with pytest.raises(SidelightError, match="job_hours"):
            site.train()
    finally:
        site.pair.stop_collator()


def test_ingest_and_forget_work_while_a_job_runs(site, tmp_path):
    logs = harness.write_sample(tmp_path, people=3).logs
    logs.write_text(logs.read_text().replace("customer0", "newcomer"))
    state, people = site.pair.collator_state, site.collator.status().people
    drawn = draws(state)
    site.traps.arm("training")
    job = submit(Agent(site.pair.store_state), site.sample.orders)
    site.traps.caught("training")

    assert site.collator.ingest([logs]).people == 3
    assert "People erased: 1." in site.pair.collator("forget", "newcomer0001@example.com").stdout
    assert site.collator.status().people == people + 2
    site.traps.release()
    assert site.ended(job) == "done"
    assert draws(state).items() >= drawn.items()
    assert len(draws(state)) == len(drawn) + 2
    Agent(site.pair.store_state).cancel(job)
