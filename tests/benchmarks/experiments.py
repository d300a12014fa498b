"""How often an experiment's report sees a difference in real orders, untreated and with a planted lift.

python -m tests.benchmarks.experiments --data DIR

`giftshop` and `grocer` have no amounts, so each line counts as one unit of revenue.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from shared.conditions import DAY
from store_agent import read_orders
from store_agent.experiments.arms import ARMS, Experiment
from store_agent.experiments.report import compare, gather
from store_agent.model.building import build_model
from tests.benchmarks.real_sets import print_table

SETS = ("timed/giftshop", "timed/grocer", "online_retail")
WEEKS = (2, 8)
LIFTS = (0.1, 0.3)


def alarms(sample, splits, lift):
    """The share of random splits that show a difference; with a lift, one in favour of the lifted arm."""
    rng, found = np.random.default_rng(0), 0
    for split in range(splits):
        experiment = Experiment(str(split), tuple(ARMS), 0)
        lifted = experiment.arm_numbers(sample.keys) == 0
        # Each order of the lifted arm is repeated with a chance of `lift`, at the customer's mean amount.
        orders = sample.outcomes[:, 0]
        more = rng.binomial(orders.astype(int), lift) * lifted / np.maximum(orders, 1)
        differences = compare(experiment, replace(sample, outcomes=sample.outcomes * (1 + more[:, None])))[1]
        found += any(
            d.sure and (not lift or (d.arm == "joined" and d.per_customer.value > 0)) for d in differences
        )
    return f"{found / splits:.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=1000)
    arguments = parser.parse_args()
    rows = []
    for name in SETS:
        orders = read_orders(arguments.data / name / "orders.csv.gz")
        if np.isnan(orders.lines.amount).all():
            orders = replace(orders, lines=replace(orders.lines, amount=orders.lines.quantity))
        end = orders.lines.time[-1] + 1
        for weeks in WEEKS:
            start = end - weeks * 7 * DAY
            past = orders.before(start)
            model = build_model(past, *(np.zeros((size, 1)) for size in past.purchases.shape))
            sample = gather(model, orders.keeping(orders.lines.time >= start), start, end)
            left = ((sample.outcomes - sample.predicted()) ** 2).mean(axis=0) / sample.outcomes.var(axis=0)
            shown = compare(Experiment("", tuple(ARMS), 0), sample)[2]
            found = [
                alarms(sample, arguments.splits // (10 if lift else 1), lift)
                for lift in (0, *LIFTS, min(shown, 1))
            ]
            rows.append([Path(name).name, f"{weeks}", "{:.0%}, {:.0%}".format(*left), *found, f"{shown:.0%}"])
    header = [
        "set",
        "weeks",
        "variance left: orders, revenue",
        "false alarms",
        *(f"finds {lift:.0%}" for lift in LIFTS),
    ]
    print_table(
        "Three arms, from later exports alone", [*header, "finds the promised lift", "promised lift"], rows
    )


if __name__ == "__main__":
    main()
