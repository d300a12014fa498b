"""A bounded soak of the pair, on loopback. Prints a Markdown table, and exits with 1 if a check fails.

Its parts are in `soak_kills`, `soak_changes`, `soak_messages` and below. docs/operation.md gives the method.
"""

import argparse
import csv
import os
import random
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from shared import harness
from shared.harness.plugin import DOZEN
from shared.harness.processes import finish
from shared.recipe.options import TrainOptions
from store_agent import Agent, load_model
from tests.benchmarks.soak_changes import changes, upgrades
from tests.benchmarks.soak_kills import Kills
from tests.benchmarks.soak_messages import send_malformed
from tests.operation.faults import QUICK, acting_as, events, factors, footprint, leftovers, wait_for

PEOPLE = 60
SETTLED_AFTER = 0.2
"""The share of the jobs that the server gets for loading code and filling its pools."""
FLAT_MB = 8


@contextmanager
def fresh_pair(**settings):
    with TemporaryDirectory(prefix="soak-") as name:
        sample = harness.write_sample(Path(name, "sample"), PEOPLE)
        with harness.pair(
            logs=sample.logs, settings=settings, tap=False, directory=Path(name, "pair"), **DOZEN
        ) as pair:
            yield pair, sample


def train_here(store, orders, out):
    with acting_as(store):
        return Agent(store.state).train(orders, out, TrainOptions(trials=1))


def kills(count, rng):
    with fresh_pair(refresh_days=1, retention_days=3650) as (pair, sample):
        return Kills(pair, sample, rng, train_here).run(count)


def stores(count, rng):
    """All have as many customers and items as each other, so that swapped factors would still fit."""
    with fresh_pair(workers=2) as (pair, sample):
        with sample.orders.open() as file:
            items = sorted({row["item_id"] for row in csv.DictReader(file)})[:10]
        shops = []
        for number in range(count):
            store = pair.add_store(f"shop {number}", "--min-matched", DOZEN["min_matched"])
            customers = rng.sample(sample.customers, 20)
            rows = [
                f"{c},{i}" for at, c in enumerate(customers) for i in {items[at % 10], *rng.sample(items, 2)}
            ]
            (orders := store.state.with_suffix(".csv")).write_text("\n".join(["customer_id,item_id", *rows]))
            shops.append((store, orders, store.state.with_suffix(".npz"), customers))

        for process in [
            store.start("train", orders, "--out", out, *QUICK) for store, orders, out, _ in shops
        ]:
            finish(process)
        at_once = deepest = 0
        for event in events(pair.collator_log):
            at_once += {"job_queued": 1, "job_finished": -1}.get(event["event"], 0)
            deepest = max(deepest, at_once)

        for store, orders, out, customers in shops:
            assert sorted(load_model(out).customer_ids) == sorted(customers)
            train_here(store, orders, alone := out.with_suffix(".alone.npz"))
            assert factors(out) == factors(alone), "a model differs from the one that its store gets alone"
        assert len({factors(out)[2] for _, _, out, _ in shops}) == count
    return f"each model equals, bit for bit, the one trained alone; up to {deepest} jobs in the queue"


def messages(count, rng):
    with fresh_pair() as (pair, sample):
        train_here(pair.store_agent, sample.orders, before := pair.directory / "before.npz")
        result = send_malformed(pair, sample, count, rng)
        train_here(pair.store_agent, sample.orders, after := pair.directory / "after.npz")
        assert factors(before) == factors(after)
        wait_for(lambda: not leftovers(pair.collator_state))
    return result


def jobs(count, rng):
    with fresh_pair() as (pair, sample):
        readings = []
        for _ in range(count):
            train_here(pair.store_agent, sample.orders, pair.directory / "model.npz")
            readings.append(footprint(pair.server.pid))
    settled = int(count * SETTLED_AFTER)
    first, last = readings[settled], readings[-1]
    assert last.megabytes - first.megabytes < FLAT_MB, readings
    assert last.threads < first.threads + 10 and last.files < first.files + 10, readings
    return f"the server after job {settled + 1}: {first}; after job {count}: {last}"


PARTS = {
    kills: (200, "kills at random moments"),
    changes: (100, "kills of `update`, `rollback` and `forget`"),
    upgrades: (100, "kills of an upgrade"),
    stores: (20, "stores at once"),
    messages: (10_000, "malformed messages"),
    jobs: (100, "jobs in a row"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for part, (count, label) in PARTS.items():
        parser.add_argument(f"--{part.__name__}", type=int, help=f"{label}: {count}, or 0 to skip")
    parser.add_argument("--quick", action="store_true", help="a tenth of each count")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ["GRPC_VERBOSITY"] = "NONE"

    print("| part | result | seconds |\n|---|---|---|", flush=True)
    for part, (full, label) in PARTS.items():
        count = getattr(arguments, part.__name__)
        if count := (full // 10 if arguments.quick else full) if count is None else count:
            start = time.monotonic()
            result = part(count, random.Random(arguments.seed))
            print(f"| {count:,} {label} | {result} | {time.monotonic() - start:.0f} |", flush=True)


if __name__ == "__main__":
    main()
