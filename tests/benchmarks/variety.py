"""What variety costs in NDCG at 10, on the validation period of the timed sets that have a catalog."""

import argparse
from pathlib import Path

import numpy as np

import store_agent as api
from store_agent.recommending.everyone import lists_of
from store_agent.recommending.filtering import select
from tests.benchmarks.timed_sets import K, Period


def rows_for(period, model):
    rows = np.array([-1 if row is None else row for row in map(model.find_customer, period.customer_ids)])
    numbers = np.append(period.item_ids.get_indexer(model.item_ids), -1)
    for name in sorted({"new", "next"} & period.tasks.keys()):
        task = period.tasks[name]
        plain, varied = (
            lists_of(
                model, rows[task.customers], K, select(model, api.Filters(name == "next", variety=on))
            ).items
            for on in (False, True)
        )
        before, after = (task.ndcg(numbers[lists]).mean() for lists in (plain, varied))
        changed = (plain != varied).any(axis=1).mean()
        cost = 1 - after / before
        yield f"| {period.name} | {name} | {before:.4f} | {after:.4f} | {cost:.2%} | {changed:.1%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    print("| set | task | plain | varied | cost | lists changed |\n|---|---|---|---|---|---|")
    for name in ("giftshop", "grocer", "films"):
        period = Period(data, name, validation=True)
        model = api.train_alone(period.past[["customer_id", "item_id", "timestamp"]], catalog=period.catalog)
        print(*rows_for(period, model), sep="\n", flush=True)


if __name__ == "__main__":
    main()
