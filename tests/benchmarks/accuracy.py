"""Our models against tuned peers on six real sets, and against our store-only model in hard cases.

python -m tests.benchmarks.accuracy --data DIR
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from collator_service.audit.attacks import attack
from collator_service.methods.training import train
from shared.recipe.holdout import Ranks
from shared.recipe.options import TrainOptions
from shared.recipe.training import train_alone
from tests.benchmarks.peers import peers
from tests.benchmarks.real_sets import NAMES, TEST_SEEDS, drawn, gain, load, pooled, print_table, sides
from tests.hidden import rank_hidden

RELEASES = ("exact", "cohort")
MIN_STORE = 100


@dataclass(frozen=True)
class Result:
    ranks: Ranks
    weighed: int
    """On how many splits browsing got any weight."""
    linked: float


def mpr(ranks):
    return ranks.percentiles.mean()


def hit_rate(ranks):
    return (ranks.ahead < 20).mean()


def ours(real, people, rows, seeds, *, audit=False):
    """The store-only model and each release's. Customers `rows` are `people` in the set's logs."""
    runs = {"alone": [], "exact": [], "cohort": []}
    for seed in seeds:
        holdout, shown = real.split(seed), sides(real, people, rows, drawn(real, seed))
        for name, splits in runs.items():
            if name == "alone":
                model = train_alone(holdout.training, TrainOptions(), seed=seed)
            else:
                model = train(holdout.training, shown[name], TrainOptions(), seed=seed)
            factors = model.customer_factors, model.item_factors
            linked = attack(*factors, holdout.training, rows, real.terms[people], seed).linked if audit else 0
            splits.append((rank_hidden(*factors, holdout), bool(model.settings.signals), linked))
    columns = {name: list(zip(*splits, strict=True)) for name, splits in runs.items()}
    return {name: Result(pooled(r), sum(w), np.mean(linked)) for name, (r, w, linked) in columns.items()}


def against_peers(sets):
    rows, hit_rows, link_rows, figures = [], [], [], []
    for real in sets:
        alone, joined = (
            min(peers(real, kind).items(), key=lambda peer: mpr(peer[1])) for kind in (False, True)
        )
        best = min(alone[1], joined[1], key=mpr)
        own = ours(real, np.arange(len(real.rows)), real.rows, TEST_SEEDS, audit=True)
        splits = [real.split(seed) for seed in TEST_SEEDS]
        customers = np.concatenate([split.customers for split in splits])
        # These sets keep only items with two buyers, so an item with fewer left must be a hidden one.
        common = np.concatenate([split.training.sum(axis=0)[split.items] >= 2 for split in splits])
        exact = own["exact"].ranks.percentiles
        lower, margin = np.array(gain(best.percentiles, exact, customers)) / mpr(best)
        rows.append(
            [
                *(f"{mpr(ranks):.3f} ({name})" for name, ranks in (alone, joined)),
                *(f"{mpr(result.ranks):.3f}" for result in own.values()),
                f"{lower:.1%} ± {margin:.1%}",
                f"{1 - exact[common].mean() / best.percentiles[common].mean():.1%}",
            ]
        )
        hits = [hit_rate(ranks) for ranks in (alone[1], joined[1], *(r.ranks for r in own.values()))]
        hit_rows.append([f"{rate:.1%}" for rate in hits])
        link_rows.append([f"{result.linked:.1%}" for result in own.values()])
        figures.append(
            {
                "lower": lower,
                "more hits": hit_rate(own["exact"].ranks) - hit_rate(best),
                "peers' gain": mpr(alone[1]) - mpr(best),
                "cohort's gain": mpr(alone[1]) - mpr(own["cohort"].ranks),
                "more links": own["cohort"].linked - own["alone"].linked,
            }
        )

    def show(title, header, cells):
        print_table(title, ["set", *header], [[r.name, *row] for r, row in zip(sets, cells, strict=True)])

    models = ["best peer alone", "best peer joined", "ours alone", "`exact`", "`cohort`"]
    show("MPR", [*models, "`exact` below the best peer", "on items with two buyers left"], rows)
    show("Hit rate at 20", models, hit_rows)
    show("Linked", models[2:], link_rows)
    of = {name: np.array([figure[name] for figure in figures]) for name in figures[0]}
    kept = of["cohort's gain"].sum() / of["peers' gain"].sum()
    targets = [
        ["`exact`: MPR below the best peer's, on average", "8% or more", f"{of['lower'].mean():.1%}"],
        ["`exact`: the same on the worst set", "-1% or more", f"{of['lower'].min():.1%}"],
        ["`exact`: points of hit rate above that peer's", "0 or more", f"{100 * of['more hits'].mean():.2f}"],
        ["`cohort`: share of the peers' gain from joining", "100% or more", f"{kept:.0%}"],
        [
            "`cohort`: most points of linking above ours alone",
            "0.7 or less",
            f"{100 * of['more links'].max():.1f}",
        ],
    ]
    print_table("Targets", ["measure", "target", "result"], targets)


def hard_cases(real):
    """Yields each case's name, the set as that store has it, and who in the logs is which customer."""
    rng, population = np.random.default_rng(0), len(real.rows)
    tenth = np.sort(rng.permutation(population)[: population // 10])
    yield "a tenth matched", real, tenth, real.rows[tenth]
    yield "logs of other people", real, rng.permutation(population), real.rows
    for share in (0.1, 0.01):
        people = np.sort(rng.permutation(population)[: round(share * population)])
        if len(people) >= MIN_STORE:
            purchases = real.purchases[real.rows[people]]
            store = replace(real, purchases=purchases[:, np.unique(purchases.indices)])
            yield f"a store with {share:.0%} of the people", store, people, np.arange(len(people))


def against_alone(sets, seeds):
    rows = []
    for real in sets:
        for case, store, people, matched in hard_cases(real):
            own = ours(store, people, matched, seeds)
            customers = np.concatenate([store.split(seed).customers for seed in seeds])
            rows.append([case, real.name, f"{mpr(own['alone'].ranks):.3f}"])
            for release in RELEASES:
                mean, margin = gain(own["alone"].ranks.percentiles, own[release].ranks.percentiles, customers)
                verdict = " WORSE" if mean < -margin else ""
                rows[-1].append(
                    f"{mean:+.4f} ± {margin:.4f}{verdict}" if own[release].weighed else "no weight"
                )
    header = ["case", "set", "MPR alone", *(f"gain under `{release}`" for release in RELEASES)]
    print_table("Hard cases", header, sorted(rows, key=lambda row: row[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with a folder for each set")
    parser.add_argument("--sets", nargs="+", default=NAMES)
    parser.add_argument("--quick", action="store_true", help="leave out the hard cases")
    arguments = parser.parse_args()
    sets = [load(arguments.data, name) for name in arguments.sets]
    against_peers(sets)
    if not arguments.quick:
        against_alone(sets, TEST_SEEDS[:1])


if __name__ == "__main__":
    main()
