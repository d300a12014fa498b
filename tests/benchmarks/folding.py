"""How well fold-in and referrer vectors rank the hidden purchases of customers that training never saw."""

import argparse
from pathlib import Path

import numpy as np

from shared.recipe.holdout import rank_scores
from shared.recipe.options import TrainOptions
from shared.recipe.training import train_alone
from store_agent.ranking.scoring import scorer_of
from tests.benchmarks import real_sets
from tests.benchmarks.shops import model_of

NEW_SHARE = 0.2


def measure(real, seed):
    holdout = real.split(seed)
    rng = np.random.default_rng(seed)
    is_new = rng.random(holdout.training.shape[0]) < NEW_SHARE
    tested = is_new[holdout.customers] & np.isin(holdout.customers, real.rows[np.diff(real.terms.indptr) > 0])
    customers, hidden = holdout.customers[tested], holdout.items[tested]
    owned, old = holdout.training[customers], holdout.training[~is_new]

    before = train_alone(old, TrainOptions(), seed=0)
    after = train_alone(holdout.training, TrainOptions(), settings=before.settings, seed=0)
    # No public set has referrers. A site that a customer visited stands in for one.
    logged = ~is_new[real.rows]
    referred = real.terms[logged].T @ holdout.training[real.rows[logged]]
    model = model_of(old, before.customer_factors, before.item_factors, referred.tocsr())
    scorer, everything = scorer_of(model), np.arange(len(model.item_ids))

    def scores(**given):
        return scorer.visitor(None, **given).scores(everything)

    visited = real.terms[real.rows.searchsorted(customers)]
    rankings = [
        [scores()] * len(customers),
        [
            scores(referrer=model.find_referrer(f"site{rng.choice(sites):07}.example"))
            for sites in visited.tolil().rows
        ],
        [scores(basket=np.array(items, np.int32)) for items in owned.tolil().rows],
        after.customer_factors[customers] @ after.item_factors.T,
    ]
    return [rank_scores(np.array(ranking), owned, hidden).percentiles.mean() for ranking in rankings]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=real_sets.TEST_SEEDS[0])
    arguments = parser.parse_args()
    print("| MPR | popularity | one referrer | folded-in basket | after retraining |\n|---|---|---|---|---|")
    for name in real_sets.NAMES[: 1 if arguments.quick else None]:
        figures = measure(real_sets.load(arguments.data, name), arguments.seed)
        print(f"| {name} |", " | ".join(f"{figure:.3f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
