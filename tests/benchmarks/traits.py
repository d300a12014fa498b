"""How much of a cohort a trait can fill, when 5% of `panel` are given ten hosts of it.

python -m tests.benchmarks.traits --data DIR
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from shared import harness
from tests.benchmarks.real_sets import print_table
from tests.privacy.recovery import highest_share, recover_cohorts, trait_rows

# The bound is on a whole category. Where others visit that too, unlisted hosts can still mark a part of it.
CASES = {
    "hosts with sensitive names": (["cancerclinic"], "15%"),
    "the same, and ten harmless hosts that only they visit": (["cancerclinic", "wigmaker"], "45%"),
    "hosts that no list knows": (["zorblat"], "45%"),
}


def measure(visits, names, seed):
    """Run both parties' commands. The store uploads everyone, and groups the rows that it receives."""
    people = visits.user_id.unique()
    has_trait = np.random.default_rng(seed).permutation(len(people)) < round(0.05 * len(people))
    planted = pd.DataFrame(trait_rows(people[has_trait], names), columns=visits.columns)
    with tempfile.TemporaryDirectory() as folder:
        pd.concat([visits, planted]).to_csv(logs := Path(folder, "logs.csv"), index=False)
        with harness.pair(logs=logs, collator_seed=seed, tap=False) as pair:
            groups = recover_cohorts(pair, people)
            sizes = sorted(cohort["people"] for cohort in pair.collator.json("cohorts")["cohorts"])
    assert sorted(np.bincount(groups)[1:]) == sizes, "the store did not recover the cohorts"
    return highest_share(groups, has_trait)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with a folder for each set")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    visits = pd.read_csv(arguments.data / "panel" / "visits.csv.gz", usecols=["user_id", "host"], dtype=str)
    rows = [
        [case, target, ", ".join(f"{measure(visits, names, seed):.1%}" for seed in range(arguments.runs))]
        for case, (names, target) in CASES.items()
    ]
    print_table("The trait's highest share of a recovered cohort", ["trait", "at most", "in each run"], rows)


if __name__ == "__main__":
    main()
