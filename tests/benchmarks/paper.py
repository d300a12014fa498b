"""The paper's experiments, with its plain algorithms and support limits, on six real sets.

python -m tests.benchmarks.paper --data DIR
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from collator_service.editions.clustering import find_centres, membership
from collator_service.embedding import fit_space
from collator_service.methods.sides import ExactSide
from collator_service.methods.training import train
from shared.linalg import unit
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Engine, Imputation, Method, Preset, Signal, TrainOptions
from tests.benchmarks.real_sets import NAMES, TEST_SEEDS, gain, load, only, print_table
from tests.hidden import rank_hidden

COVERAGES = (1, 0.5, 0.2, 0.05)
TOPICS = 63
ALONE = "purchases alone"


def topics(real):
    """No set has topics, so terms that the same people use are clustered into as many as the paper has."""
    points = unit(np.vstack(list(fit_space(real.browsing, 0).directions.values())))
    nearest = (points @ find_centres(points, TOPICS, np.random.default_rng(0)).T).argmax(axis=1)
    counts = real.terms @ membership(nearest, TOPICS).T
    return (counts > 0).astype(np.float32).sorted_indices()


def experiments(real, options):
    """By name: what the collator holds, and the job."""
    logs = ExactSide(real.rows, real.browsing, real.timelines)
    shuffled = real.terms[np.random.default_rng(0).permutation(len(real.rows))]
    signal = next(signal for signal, terms in real.browsing.items() if terms.nnz)
    found = {
        ALONE: (logs, replace(options, signal=())),
        "expansion": (logs, options),
        "expansion, shuffled logs": (ExactSide(real.rows, only(signal, shuffled), {}), options),
        "expansion, topics": (ExactSide(real.rows, only(Signal.TOPIC, topics(real)), {}), options),
    }
    for imputation in Imputation:
        job = replace(options, method=Method.IMPUTE, imputation=imputation)
        if real.times is not None or not job.needs_times:
            found[f"imputation, {imputation}"] = (logs, job)
    return found


def cut_to(real, coverage):
    """The set without the items under the threshold of buyers that leaves about this share of them."""
    buyers = real.purchases.sum(axis=0)
    kept = buyers >= np.quantile(buyers, 1 - coverage)
    times = None if real.times is None else real.times[kept[real.purchases.indices]]
    return replace(real, purchases=real.purchases[:, kept], times=times)


def sweep(real, side, options, coverages):
    """Percentiles at each coverage. Each is tuned anew: old settings would handicap one side."""
    settings = Settings() if options.engine == Engine.BAYES else None
    for coverage in coverages:
        store = cut_to(real, coverage)
        holdout = store.split(TEST_SEEDS[0])
        times = None if store.times is None else store.times[holdout.kept]
        model = train(holdout.training, side, options, times=times, settings=settings, seed=0)
        yield rank_hidden(model.customer_factors, model.item_factors, holdout).percentiles


def column(real, options, coverages):
    results = {name: list(sweep(real, *job, coverages)) for name, job in experiments(real, options).items()}
    alone = results.pop(ALONE)
    cells = {f"{ALONE} (MPR)": f"{alone[0].mean():.3f}"}
    for name, joined in results.items():
        better = [1 - after.mean() / before.mean() for before, after in zip(alone, joined, strict=True)]
        mean, margin = gain(alone[0], joined[0], np.arange(len(alone[0])))
        cells[name] = f"{better[0]:+.0%}{'' if abs(mean) > margin else '?'}"
        if len(better) > 1:
            cells[name] += f" ({max(better):+.0%})"
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with a folder for each set")
    parser.add_argument("--sets", nargs="+", default=NAMES)
    parser.add_argument("--engines", nargs="+", type=Engine, default=[Engine.BAYES, Engine.ALS])
    parser.add_argument("--quick", action="store_true", help="the whole catalog only")
    arguments = parser.parse_args()
    sets = [load(arguments.data, name) for name in arguments.sets]
    for engine in arguments.engines:
        options = TrainOptions(engine=engine, preset=Preset.PAPER, factors=32, trials=9)
        columns = [column(real, options, COVERAGES[: 1 if arguments.quick else None]) for real in sets]
        rows = [[name, *(cells.get(name, "") for cells in columns)] for name in max(columns, key=len)]
        title = f"{engine}: how much lower MPR is on the whole catalog (and at the best threshold)"
        print_table(title, ["", *arguments.sets], rows)


if __name__ == "__main__":
    main()
