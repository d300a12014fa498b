"""Several ways to read one factorisation. A model's score is a weighted sum of their parts.

Least squares gives rows whose length follows their number of purchases, which says little about the next
one. So tastes are compared by cosine, and popularity is put back as parts of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Floats
from shared.linalg import unit
from shared.recipe.rows import summed

MAP_RIDGE = 0.002
"""The ridge for each customer, in the regression from embeddings of browsing to baskets."""
SMOOTHING_RIDGE = 3.0
"""The ridge in the regression from the purchases of an item's buyers to their browsing."""


@dataclass(frozen=True)
class View:
    """Part p scores item i for customer u as `customers[u] . items[i] * parts[p][i]`."""

    customers: Factors
    items: Factors
    parts: dict[str, Floats]


@dataclass(frozen=True)
class Profiles:
    """Browsing in brief, one row for each person."""

    embedding: Factors
    """People who browse alike have rows that point the same way."""
    activity: Floats
    """The number of terms browsed."""


def read(
    purchases: csr_array, customers: Factors, items: Factors, profiles: Sequence[Profiles]
) -> tuple[list[View], list[View]]:
    """The two views that become a model's extra columns, and those that share its factors.

    `profiles` has an entry for each signal in use. docs/method/training.md describes every part.
    The two factor matrices are rotated in place, which leaves their product as it is.
    """
    buyers_of = purchases.T.tocsr()
    load, count = purchases.sum(axis=1), purchases.sum(axis=0)
    one, log_load, log_count = np.ones_like(count), np.log1p(load), np.log1p(count)
    votes = 1 / np.sqrt(load + 1)[:, None]  # Someone who buys much says less about each item.

    def among_buyers(values: Floats) -> Floats:
        means: Floats = buyers_of @ values / np.maximum(count, 1)
        return means

    def agreement(directions: Factors) -> Floats:
        """How far the mean cosine between two of an item's buyers lies above that of other items.

        The mean is taken among items with as many buyers, so that this says nothing about their number.
        """
        sums = summed(buyers_of, directions)
        cosines = (np.einsum("ij,ij->i", sums, sums) - count) / (count * (count - 1) + 2)
        band = np.log2(np.maximum(count, 1) ** 2).astype(np.int64)
        above: Floats = cosines - (np.bincount(band, cosines) / np.maximum(np.bincount(band), 1))[band]
        return above.astype(np.float32)

    # The axes' strengths filter out detail, which tuning can then do without a new fit.
    strengths, axes = np.linalg.eigh((customers.T @ customers + items.T @ items).astype(np.float64))
    strengths = np.clip(strengths / max(strengths[-2:][0], 1e-30), 0, 1).astype(np.float32)
    customers @= axes.astype(np.float32)
    items @= axes.astype(np.float32)
    unit_customers, unit_items = unit(customers), unit(items)
    baskets = unit(summed(purchases, unit_items / np.sqrt(count + 1)[:, None]))
    buyer_means = unit(summed(buyers_of, unit_customers * votes))

    # `shares` gives each customer one vote in all, as a test of one purchase per customer does.
    biases = {
        "buyers": np.log(count + 2),
        "shares": np.log(buyers_of @ (1 / np.maximum(load, 1)) + np.float32(0.3)),
    }
    by_purchases = {f"{part} by purchases": bias for part, bias in biases.items()}
    biases |= {
        "buyers' purchases": among_buyers(log_load),
        "buyers' other items": among_buyers(purchases @ log_count / np.maximum(load, 1)),
        "agreement": agreement(unit_customers),
        "agreement of baskets": agreement(baskets),
    }
    views = [
        View(customers, items, {"plain": one, "plain by buyers": log_count}),
        View(
            unit_customers,
            unit_items,
            {"fine": one, "fine by buyers": log_count, "fine by agreement": biases["agreement"]},
        ),
        View(
            unit(customers * strengths), unit(items * strengths), {"broad": one, "broad by buyers": log_count}
        ),
        View(baskets, buyer_means, {"neighbours": one}),
    ]
    if profiles:
        browsing = unit(np.sum([part.embedding for part in profiles], axis=0))
        activity = np.log1p(np.sum([part.activity for part in profiles], axis=0))
        known = activity > 0
        activity[known] -= activity[known].mean()
        audiences = unit(summed(buyers_of, browsing * votes))
        to_baskets = _regress(browsing, baskets, MAP_RIDGE * max(int(known.sum()), 1))
        to_audiences = _regress(buyer_means, audiences, SMOOTHING_RIDGE, np.sqrt(count)[:, None])
        nearby = unit(browsing + summed(purchases, audiences))
        biases["buyers' activity"] = among_buyers(activity) * count / (count + 2)
        views += [
            View(browsing, audiences, {"browsing": one, "browsing by buyers": log_count}),
            View(browsing, unit_items @ to_baskets.T, {"browsing mapped": one}),
            View(browsing * votes, buyer_means @ to_audiences, {"browsing smoothed": one}),
            View(nearby, unit(summed(buyers_of, nearby * votes)), {"browsing of neighbours": one}),
            View(activity[:, None], one[:, None], {"buyers by activity": log_count - log_count.mean()}),
        ]
    everyone = np.ones((len(load), 1), np.float32)
    return [View(everyone, one[:, None], biases), View(log_load[:, None], one[:, None], by_purchases)], views


def _regress(inputs: Factors, targets: Factors, ridge: float, weights: Floats | float = 1.0) -> Factors:
    """Weighted ridge regression: (X' W X + ridge I)^-1 X' W Y."""
    weighted = (inputs * weights).T
    gram = weighted @ inputs + ridge * np.eye(inputs.shape[1])
    return np.linalg.solve(gram, weighted @ targets).astype(np.float32)
