"""With only the draws and the randomness fixed, no log row changes what a `cohort` store receives."""

import csv
import itertools
import random
import shutil
import subprocess
import sys

import pytest

from collator_service.logs.store import LogStore
from shared import harness
from shared.storage.sqlite import transaction
from shared.wire import collator_pb2 as pb

JOBS = {
    "tuned": ["--trials", 4],
    "reused settings": ["--trials", 4, "--no-tune"],
    "imputation": ["--trials", 2, "--method", "impute"],
    "the paper's preset": ["--trials", 2, "--preset", "paper"],
}


def other_rows(sample, path):
    """For the same people: other hosts, other amounts, no queries, and times of today or none."""
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("user_id", "host")]
            + [
                (who, f"other{rng.randrange(30)}.example.net")
                for who in sample.customers
                for _ in range(rng.randint(1, 9))
            ]
        )
    return path


def received(pair, store, runs):
    """Every message to the store, with repeats of a progress step left out."""
    pair.tap.clear()
    for orders, *options in runs:
        store("train", orders, "--out", pair.directory / "model.npz", "--allow-shrink", *options, check=False)
    messages = []
    for tapped in pair.tap.to_store():
        if tapped.method == "Blind":  # the library takes its blinds from the system, whatever the seed
            messages.append((tapped.method, tapped.message.page, len(tapped.message.points)))
        else:
            messages.append((tapped.method, tapped.kind, tapped.content))
    return [message for message, _ in itertools.groupby(messages)]


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worlds")
    sample = harness.write_sample(folder, people=120)
    few = folder / "few.csv"
    few.write_text("".join(sample.orders.read_text().splitlines(keepends=True)[:30]))
    LogStore.create(folder / "other").ingest([other_rows(sample, folder / "other.csv")])

    with harness.pair(
        logs=sample.logs, min_matched=40, least_cohort=10, collator_seed=1, store_seed=2
    ) as pair:
        exact = pair.add_store("exact", "--release", "exact", "--min-matched", 40)
        pair.collator("refresh")
        pair.kill_collator()
        states = [pair.collator_state, pair.store_state, exact.state]
        for state in states:
            shutil.copytree(state, folder / state.name)

        def observe(logs):
            for state in states:
                shutil.rmtree(state)
                shutil.copytree(folder / state.name, state)
            shutil.rmtree(pair.collator_state / "logs")
            shutil.copytree(logs, pair.collator_state / "logs")
            if logs.name == "other":  # Nor may anything else of the edition matter, such as its centres.
                with transaction(pair.collator_state / "editions.db", write=True) as db:
                    assert db.execute("DELETE FROM parts").rowcount
            pair.start_collator()
            runs = [*((sample.orders, *options) for options in JOBS.values()), (few,)]
            seen = {
                "cohort": received(pair, pair.store_agent, runs),
                "exact": received(pair, exact, runs[:1]),
            }
            pair.kill_collator()
            return seen

        return observe(folder / "collator" / "logs"), observe(folder / "other")


def test_replacing_every_log_row_changes_no_message(worlds):
    real, replaced = (world["cohort"] for world in worlds)
    assert real == replaced
    assert sum(method == "Download" for method, *_ in real) == 4
    steps = [pb.JobStatus.FromString(content) for method, _, content in real if method == "Watch"]
    assert steps[-1].refusal == pb.REFUSAL_TOO_FEW_MATCHED


def test_the_same_comparison_catches_the_exact_release(worlds):
    real, replaced = (world["exact"] for world in worlds)
    assert real != replaced


@pytest.mark.parametrize(
    ("module", "reaches_rows"),
    [("collator_service.methods.training", False), ("collator_service.pipeline.join", True)],
)
def test_training_code_imports_nothing_that_reads_the_state(module, reaches_rows):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    readers = ("collator_service.logs", "collator_service.state", "shared.storage.sqlite", "duckdb")
    assert any(name.startswith(readers) for name in loaded) == reaches_rows
