"""Every stored sample still opens and works, and a newer format is refused."""

import json
import zipfile

import numpy as np
import pytest

from collator_service import Collator
from shared import harness
from shared.errors import StateError
from shared.wire import certificates
from store_agent import Agent, load_model
from tests.operation.faults import draws, free_address
from tests.operation.formats.make_sample import OPTIONS, TODAYS, facts, in_the_samples_time


def unpack(sample, folder):
    with zipfile.ZipFile(sample) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("sample", sorted(TODAYS.parent.glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_pair_carries_on_where_it_stopped(sample, tmp_path, monkeypatch):
    folder = unpack(sample, tmp_path)
    monkeypatch.setenv("SIDELIGHT_ADDRESS", address := free_address())
    monkeypatch.setenv("SIDELIGHT_COLLATOR_ADDRESS", address)
    with in_the_samples_time(folder):
        assert facts(folder) == json.loads((folder / "facts.json").read_text())
        collator, agent, drawn = (
            Collator(folder / "collator"),
            Agent(folder / "store"),
            draws(folder / "collator"),
        )
        assert (
            certificates.load_key(agent.state.partnership().credential.key).private_numbers().private_value
            < 100
        )

        collator.ingest([harness.write_sample(folder / "later", people=13).logs])
        assert collator.status().people == 12  # one is new, and one stays erased
        spent = agent.status().allowance.spent
        with collator.serving():
            done = agent.train(folder / "orders.csv", folder / "model.npz", OPTIONS, tune=False)
        assert (done.customers, done.matched, done.tuned) == (11, 10, False)
        assert agent.status().allowance.spent == spent + 1  # the cached matches were used

        assert Collator.restore(folder / "collator", folder / "backup.zip").kept_draws
        assert draws(folder / "collator") == drawn


@pytest.mark.parametrize(("name", "open_state"), [("collator", Collator), ("store", Agent)])
def test_a_newer_state_is_refused(tmp_path, name, open_state):
    stamp = unpack(TODAYS, tmp_path) / name / "format.json"
    stamp.write_text(json.dumps(json.loads(stamp.read_text()) | {"version": 99}))
    with pytest.raises(StateError, match=r"format version 99, and this release reads up to \d+\. Upgrade"):
        open_state(stamp.parent)


def test_a_newer_model_is_refused(tmp_path):
    with np.load(unpack(TODAYS, tmp_path) / "model.npz") as arrays:
        np.savez(tmp_path / "newer.npz", **{**arrays, "format_version": 99})
    with pytest.raises(StateError, match=r"format version 99, and this release reads up to \d+\. Upgrade"):
        load_model(tmp_path / "newer.npz")
