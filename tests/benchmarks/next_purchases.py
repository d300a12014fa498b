"""What customers buy next: our lists against tuned peers on five real sets, cut by date.

python -m tests.benchmarks.next_purchases --data DIR [--validation] [--cache DIR] [--only PART] [--set NAME]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import store_agent as api
from shared import harness
from shared.conditions import DAY
from shared.progress import silent
from store_agent.evaluation.contestants import Trainer
from tests.benchmarks.real_sets import print_table
from tests.benchmarks.timed_sets import NAMES, K, Period, seconds

PARTS = ("peers", "browsing", "speed")
WITH_BROWSING = ("food", "taobao")
TITLES = {
    "new": "First-time purchases",
    "next": "All purchases",
    "stranger": "Strangers",
    "cart": "The rest of a cart",
    "unsold": "Items first sold after the cut, ranked among themselves",
}
EARLIER_BEST = {
    "new": {"giftshop": 0.114, "grocer": 0.058, "films": 0.133, "food": 0.022, "taobao": 0.009},
    "next": {"giftshop": 0.348, "grocer": 0.453},
    "stranger": {"giftshop": 0.074, "grocer": 0.056, "films": 0.093, "food": 0.004, "taobao": 0.004},
    "cart": {"giftshop": 0.306, "grocer": 0.182},
}
"""The best peer's NDCG on the test in an earlier run with other code. The higher figure counts."""


def orders_of(period, shift=0):
    return period.past[["customer_id", "item_id"]].assign(
        timestamp=pd.to_datetime(period.past.time + shift, unit="s")
    )


def train(period, *, unsold=False):
    """With default options, and the catalog of the items sold before the cut or also of the `unsold`."""
    catalog = period.catalog
    return api.train_alone(
        orders_of(period), catalog=catalog if unsold or catalog is None else catalog[period.sold]
    )


def judge(period, model, name, **filters):
    """The NDCG of each of a task's lists, asked for as a shop would."""
    task, lists = period.tasks[name], np.full((len(period.tasks[name].customers), K), -1)
    allow = period.item_ids[~period.sold] if name == "unsold" else None
    chosen = api.Filters(repeats=name in ("next", "cart"), allow=allow, **filters)
    for row, customer in enumerate(period.customer_ids[task.customers]):
        if name == "cart":
            cart = period.item_ids[task.barred[[row]].indices]
            answer = api.bought_together(model, cart, K, customer=customer, filters=chosen)
        else:
            answer = api.recommend(model, customer, K, filters=chosen)
        lists[row, : len(answer.items)] = [period.item_ids.get_loc(each.item) for each in answer.items]
    return task.ndcg(lists)


def ratio(ours, theirs):
    """The ratio of two means: on the customers, then on 1,000 resamples that both models share."""
    rows = np.vstack(
        [np.arange(len(ours)), np.random.default_rng(0).integers(len(ours), size=(1000, len(ours)))]
    )
    return ours[rows].mean(axis=1) / np.maximum(theirs[rows].mean(axis=1), 1e-4)


def shown(ratios):
    low, high = np.quantile(ratios[1:], [0.025, 0.975])
    return f"{ratios[0]:.2f} ({low:.2f} to {high:.2f})"


def against_peers(periods, names, validation, folder):
    from tests.benchmarks.next_peers import PEERS, cached

    rows, ratios, part = {task: [] for task in TITLES}, [], "validation" if validation else "test"
    for name in names:
        period = periods(name, validation)
        peers = {
            peer: cached(folder, peer, name, lambda n=name: (periods(n, True), periods(n, False)))
            for peer in PEERS
        }
        model = train(period)
        for task in period.tasks:
            ours = judge(period, train(period, unsold=True) if task == "unsold" else model, task)
            entered = {
                peer: found[key] for peer, found in peers.items() if (key := f"{part} {task}") in found
            }
            best = max(entered, key=lambda peer: entered[peer].mean())
            theirs = entered[best]
            earlier = 0 if validation else EARLIER_BEST.get(task, {}).get(name, 0)
            against = ratio(ours, theirs) * theirs.mean() / max(theirs.mean(), earlier, 1e-9)
            unvaried = f"{judge(period, model, task, variety=False).mean():.4f}" if task != "unsold" else ""
            figures = (
                f"{ours.mean():.4f}",
                unvaried,
                f"{theirs.mean():.4f} ({best})",
                f"{earlier or ''}",
                shown(against),
            )
            rows[task].append([name, f"{len(ours):,}", *figures])
            ratios += [against] if task == "new" else []
    rows["new"].append(["geometric mean", *[""] * 5, shown(np.prod(ratios, axis=0) ** (1 / len(ratios)))])
    header = ["set", "lists", "ours", "without variety", "best peer", "earlier best", "ratio (95%)"]
    for task, title in TITLES.items():
        print_table(f"{title}: NDCG at {K} on the {part} tenth", header, rows[task])


def with_browsing(period):
    """Rows of the table: each release's model, trained at a real collator, against alone and the placebo."""
    # Times move by whole weeks to just before today, since the collator does not keep old rows.
    shift = (int(time.time()) - 15 * DAY - period.cut) // (7 * DAY) * 7 * DAY
    visits = pd.read_csv(period.folder / "visits.csv.gz", dtype=str)
    times, orders = seconds(visits.timestamp), orders_of(period, shift)
    visits = visits.assign(timestamp=pd.to_datetime(times + shift, unit="s"))[times < period.cut]
    alone = judge(period, api.train_alone(orders), "new")
    for release in ("exact", "cohort"):
        with tempfile.TemporaryDirectory() as folder:
            logs, out = Path(folder, "visits.csv"), Path(folder, "model.npz")
            visits.to_csv(logs, index=False)
            kept = {"retention_days": (period.cut - times.min()) // DAY + 30}
            with harness.pair(
                logs=logs, release=release, matching="shared-salt", settings=kept, tap=False
            ) as running:
                agent = api.Agent(running.store_state)
                weights = agent.train(orders, out).browsing_weights
                trainer = Trainer(agent.fit, api.TrainOptions(), period.cut + shift)
                placebo = judge(period, trainer.joined(agent.read(orders), silent, placebo=True).model, "new")
            joined = judge(period, api.load_model(out), "new")
        means = [f"{each.mean():.4f}" for each in (alone, placebo, joined)]
        gains = [shown(ratio(joined, rival)) for rival in (alone, placebo)]
        yield [period.name, release, f"{max(weights.values()):.2g}", *means, *gains]


def work(data, ours):
    """The seconds and peak megabytes of training on `grocer`, or of tuning two peers on it."""
    if ours:
        start, folder = time.perf_counter(), data / "timed" / "grocer"
        api.train_alone(folder / "orders.csv.gz", catalog=folder / "catalog.csv.gz")
    else:
        from tests.benchmarks import next_peers

        start, period = time.perf_counter(), Period(data, "grocer", validation=False)
        for half_life, strength in product((1 / 4, 1 / 16), (15, 60, 240)):
            next_peers.judge(period, next_peers.implicit_als(period, half_life, strength, 10), "new")
            next_peers.judge(period, next_peers.ease(period, half_life, 10 * strength), "new")
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def speed(data):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool:
        ours, theirs = pool.map(work, [data] * 2, [True, False])
    named = {"Sidelight, tuning included": ours, "`implicit` and EASE, six settings each": theirs}
    rows = [
        [name, f"{taken:.1f}", f"{taken / ours[0]:.1f}", f"{peak:,}"] for name, (taken, peak) in named.items()
    ]
    print_table("Training on grocer, from the file", ["", "seconds", "ratio", "peak MB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Path(".cache/peers"), help="Keeps the peers' results.")
    parser.add_argument(
        "--validation", action="store_true", help="Test on the tenth that the peers are tuned on."
    )
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--set", choices=NAMES, action="append")
    arguments = parser.parse_args()
    parts, names = arguments.only or PARTS, arguments.set or NAMES
    periods = cache(lambda name, validation: Period(arguments.data, name, validation=validation))
    if "speed" in parts:
        speed(arguments.data)
    if "peers" in parts:
        against_peers(periods, names, arguments.validation, arguments.cache)
    if "browsing" in parts:
        rows = [
            row
            for name in names
            if name in WITH_BROWSING
            for row in with_browsing(periods(name, arguments.validation))
        ]
        header = ["set", "release", "weight", "alone", "placebo", "joined", "over alone", "over placebo"]
        print_table(f"First-time purchases with browsing: NDCG at {K}", header, rows)


if __name__ == "__main__":
    main()
