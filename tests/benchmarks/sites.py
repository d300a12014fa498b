"""Whether the row of one site ranks a stranger's purchases better than popularity does, on `panel`.

python -m tests.benchmarks.sites --data DIR
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from collator_service.methods.sites import site_rows
from collator_service.methods.training import ExactSide, train
from shared.recipe.options import TrainOptions
from tests.benchmarks.real_sets import gain, load, print_table

FOLDS = 5
EXAMPLES = ("espn.com", "allrecipes.com", "fandom.com", "zillow.com", "swagbucks.com")


def fit(real, people):
    """Sites by items, scored by a model of these people alone, and each item's number of buyers."""
    purchases, rows = real.purchases[real.rows[people]], np.arange(len(people))
    side = ExactSide(rows, {signal: terms[people] for signal, terms in real.browsing.items()}, {})
    model = train(purchases, side, TrainOptions(), seed=0)
    return site_rows(model.customer_factors, real.terms[people], rows) @ model.item_factors.T, purchases.sum(
        axis=0
    )


def percentiles(scores):
    return (rankdata(-scores) - 1) / (len(scores) - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with a folder for each set")
    real, rng = load(parser.parse_args().data, "panel"), np.random.default_rng(1)
    folds, results = rng.permutation(len(real.rows)) % FOLDS, []
    for fold in range(FOLDS):
        scores, buyers = fit(real, np.flatnonzero(folds != fold))
        for person in np.flatnonzero(folds == fold):
            bought = real.purchases[[real.rows[person]]].indices
            if sites := [site for site in real.terms[[person]].indices if scores[site].any()]:
                results.append([percentiles(by)[bought].mean() for by in (buyers, scores[rng.choice(sites)])])
    popular, by_site = np.array(results).T
    mean, margin = gain(popular, by_site, np.arange(len(results)))
    figures = [
        str(len(results)),
        f"{popular.mean():.3f}",
        f"{by_site.mean():.3f}",
        f"{mean:.4f} ± {margin:.4f}",
    ]
    print_table("MPR from one random host", ["held-out customers", "popularity", "site", "gain"], [figures])

    scores, buyers = fit(real, np.arange(len(real.rows)))
    rows = []
    for host in EXAMPLES:
        if host in real.term_names and (own := scores[real.term_names.get_loc(host)]).any():
            ranks, usual = rankdata(-own, "min"), rankdata(-buyers, "min")
            risers = sorted(np.flatnonzero(ranks <= 20), key=lambda item: ranks[item] / usual[item])[:3]
            rows.append([host, ", ".join(f"{real.item_names[i]} ({ranks[i]}, {usual[i]})" for i in risers)])
    print_table("Examples", ["site", "items that rise most (rank for the site, rank by popularity)"], rows)


if __name__ == "__main__":
    main()
