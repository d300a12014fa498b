"""A store that recovers its customers' cohorts from the factors, with nothing but `store-agent train`."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage


def recover_cohorts(pair, people):
    """A group for each of `people`. They all buy the same things, so only their draws part their rows."""
    orders = pair.directory / "probe.csv"
    orders.write_text("customer_id,item_id\n" + "".join(f"{who},A\n{who},B\n" for who in people))
    path = pair.train(
        orders, "--preset", "paper", "--factors", 16, "--trials", 1, out=orders.with_suffix(".npz")
    )
    with np.load(path) as model:
        rows = dict(zip(model["customer_ids"].tolist(), model["customer_factors"], strict=True))
    return fcluster(linkage([rows[who] for who in people], "ward"), 8, "maxclust")


def highest_share(groups, has_trait):
    return max(has_trait[groups == group].mean() for group in np.unique(groups))


def trait_rows(people, names):
    """Log rows in which each of these people visits ten hosts of each name."""
    return [(who, f"{name}{number}.com") for who in people for name in names for number in range(10)]
