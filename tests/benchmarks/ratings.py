"""Predicted ratings on a random fifth of `films`, against scikit-surprise's tuned models.

python -m tests.benchmarks.ratings --data DIR [--validation] [--cache DIR]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid
from surprise import SVD, Dataset, KNNBaseline, Reader, SVDpp

from store_agent import OrderOptions, predict_ratings, train_alone
from store_agent.ratings.fitting import fit_ratings
from tests.benchmarks.real_sets import print_table

COLUMNS = ["customer_id", "item_id", "rating"]
PEERS = {
    "SVD": (
        SVD,
        {
            "n_factors": [2, 20, 100],
            "n_epochs": [20, 40, 80],
            "reg_all": [0.02, 0.1, 0.3],
            "reg_bu": [0.02],
            "reg_bi": [0.02],
            "init_std_dev": [0.02],
            "random_state": [0],
        },
    ),
    "SVD++": (
        SVDpp,
        {
            "n_factors": [2, 10],
            "n_epochs": [15, 30],
            "reg_all": [0.02, 0.15],
            "reg_bu": [0.02],
            "reg_bi": [0.02],
            "init_std_dev": [0.02],
            "cache_ratings": [True],
            "random_state": [0],
        },
    ),
    "KNNBaseline": (
        KNNBaseline,
        {
            "k": [40],
            "min_k": [5, 20],
            "bsl_options": [{"reg_u": 2, "reg_i": 3}],
            "sim_options": [{"name": name, "user_based": False} for name in ("pearson_baseline", "msd")],
            "verbose": [False],
        },
    ),
}


def fifths(table):
    """Four fifths of the rows, and the other fifth."""
    held = np.random.default_rng(0).permutation(len(table)) < len(table) // 5
    return table[~held], table[held]


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors), axis=-1))


def peer_errors(model, known, held):
    scale = Reader(rating_scale=(known.rating.min(), known.rating.max()))
    model.fit(Dataset.load_from_df(known[COLUMNS], scale).build_full_trainset())
    return np.array([guess.est - guess.r_ui for guess in model.test(held[COLUMNS].to_numpy())])


def tuned_peer(cache, name, known, held):
    """The errors of the peer's best setting in validation and in the test, and the seconds of tuning."""
    path = cache / f"films {name}.npz"
    if not path.exists():
        (algorithm, grid), start = PEERS[name], time.process_time()
        tried = [(peer_errors(algorithm(**each), *fifths(known)), each) for each in ParameterGrid(grid)]
        seconds = time.process_time() - start
        validation, best = min(tried, key=lambda trial: rmse(trial[0]))
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(
            path, validation=validation, test=peer_errors(algorithm(**best), known, held), seconds=seconds
        )
    with np.load(path) as saved:
        return dict(saved)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Path(".cache/peers"), help="Keeps the peers' results.")
    parser.add_argument("--validation", action="store_true", help="Test on a fifth of the other four fifths.")
    arguments = parser.parse_args()
    folder, part = arguments.data / "timed" / "films", "validation" if arguments.validation else "test"
    known, held = fifths(pd.read_csv(folder / "orders.csv.gz", dtype={"item_id": str}))
    peers = {name: tuned_peer(arguments.cache, name, known, held) for name in PEERS}
    if arguments.validation:
        known, held = fifths(known)

    start = time.process_time()
    model = train_alone(
        known, reading=OrderOptions(rating_column="rating"), catalog=folder / "catalog.csv.gz"
    )
    whole = time.process_time() - start
    fit_ratings(model)
    ratings_alone = time.process_time() - start - whole
    ours = predict_ratings(model, held.customer_id, held.item_id) - held.rating.to_numpy()

    resamples = np.random.default_rng(0).integers(len(held), size=(500, len(held)))
    seconds = f"{ratings_alone:.1f} for ratings, {whole:.1f} for all of training"
    rows = [["Sidelight", f"{abs(ours).mean():.4f}", f"{rmse(ours):.4f}", "", seconds]]
    for name, peer in peers.items():
        theirs = peer[part]
        low, high = np.quantile(1 - rmse(ours[resamples]) / rmse(theirs[resamples]), [0.025, 0.975])
        lead = f"{1 - rmse(ours) / rmse(theirs):.1%} ({low:.1%} to {high:.1%})"
        tuning = f"{peer['seconds']:.1f} for {len(ParameterGrid(PEERS[name][1]))} settings"
        rows.append([name, f"{abs(theirs).mean():.4f}", f"{rmse(theirs):.4f}", lead, tuning])
    header = ["model", "MAE", "RMSE", "ours is lower by", "processor seconds"]
    print_table(f"Ratings of films, on the {part} fifth", header, rows)


if __name__ == "__main__":
    main()
