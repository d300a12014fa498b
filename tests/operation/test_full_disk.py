"""A full disk on either side."""

import pytest

from shared import harness
from shared.errors import SidelightError
from shared.harness.processes import finish
from tests.operation.faults import damaged_databases, draws, factors, full_disk, leftovers, wait_for


@pytest.fixture(autouse=True)
def small_disks(site):
    if not site.pair.collator_state.is_mount():
        pytest.skip("needs the right to mount a tmpfs")


def assert_clear(result, cause):
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_the_collator_refuses_clearly_and_recovers_without_a_restart(site, tmp_path):
    state, last_good, expected = site.pair.collator_state, site.model.read_bytes(), factors(site.model)
    logs = harness.write_sample(tmp_path, people=2).logs
    logs.write_text(logs.read_text().replace("customer0", "full-disk"))
    drawn, people = draws(state), site.collator.status().people

    site.traps.arm("training")
    training = site.start_training()
    site.traps.caught("training", training)
    with full_disk(state):
        site.traps.release()
        assert_clear(finish(training, check=False), "The collator's disk is full")
        with pytest.raises(SidelightError, match="The collator's disk is full"):
            site.train()
        assert_clear(site.pair.collator("ingest", logs, check=False), "No space left")
    assert site.model.read_bytes() == last_good
    assert site.collator.status().people == people

    site.collator.ingest([logs])
    site.train()
    assert factors(site.model) == expected
    assert draws(state).items() >= drawn.items()
    assert not damaged_databases(state)
    wait_for(lambda: not leftovers(state))


def test_the_store_fails_clearly_and_keeps_its_model(site):
    state, last_good = site.pair.store_state, site.model.read_bytes()
    site.traps.arm("download")
    training = site.start_training()
    site.traps.caught("download", training)
    with full_disk(state):
        site.traps.release()
        assert_clear(finish(training, check=False), f"No space left on device: {state}")
        with pytest.raises(OSError, match="No space left"):
            site.train()
    assert site.model.read_bytes() == last_good
    assert not leftovers(state)
    assert not damaged_databases(state)
    assert site.train().matched == 12
