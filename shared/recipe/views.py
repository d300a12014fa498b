"""Several ways to read one factorisation. A model's score is a weighted sum of their parts.

Least squares gives rows whose length follows their number of purchases, which says little about the next
one. So tastes are compared by cosine, and popularity is put back as parts of its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Floats
from shared.recipe.rows import summed, unit

COARSE_AXES = 16


@dataclass(frozen=True)
class View:
    """Part p scores item i for customer u as `customers[u] . items[i] * parts[p][i]`."""

    customers: Factors
    items: Factors
    parts: dict[str, Floats]


@dataclass(frozen=True)
class Profiles:
    """Browsing in brief, one row for each person."""

    places: Factors
    """People who browse alike have places in the same direction."""
    activity: Floats
    """The number of terms browsed."""


def read(
    purchases: csr_array, customers: Factors, items: Factors, profiles: Profiles | None
) -> tuple[list[View], list[View]]:
    """The two views that become a model's extra columns, and those that share its factors."""
    buyers_of = purchases.T.tocsr()
    load, count = purchases.sum(axis=1), purchases.sum(axis=0)
    one, log_load, log_count = np.ones_like(count), np.log1p(load), np.log1p(count)

    def among_buyers(values: Floats) -> Floats:
        means: Floats = buyers_of @ values / np.maximum(count, 1)
        return means

    # `shares` gives each customer one vote in all, as a test of one purchase per customer does.
    biases = {
        "buyers": np.log(count + 2),
        "shares": np.log(buyers_of @ (1 / np.maximum(load, 1)) + np.float32(0.3)),
        "buyers' purchases": among_buyers(log_load),
    }
    by_purchases = {f"{part} by purchases": bias for part, bias in biases.items()}

    # Powers of the axes' strengths filter out ever more detail, which tuning can do without a new fit.
    strengths, axes = np.linalg.eigh((customers.T @ customers + items.T @ items).astype(np.float64))
    strengths = np.clip(strengths / max(strengths[-2:][0], 1e-30), 0, 1).astype(np.float32)
    customers, items = customers @ axes.astype(np.float32), items @ axes.astype(np.float32)
    steep = strengths[-COARSE_AXES:] ** 3
    fine = View(unit(customers), unit(items), {"fine": one, "fine by buyers": log_count})
    tastes = [
        fine,
        View(
            unit(customers * strengths), unit(items * strengths), {"broad": one, "broad by buyers": log_count}
        ),
        View(
            unit(customers[:, -COARSE_AXES:] * steep), unit(items[:, -COARSE_AXES:] * steep), {"coarse": one}
        ),
        View(
            unit(summed(purchases, unit(summed(buyers_of, fine.customers)))),
            unit(summed(buyers_of, unit(summed(purchases, fine.items)))),
            {"neighbours": one},
        ),
    ]
    if profiles is not None:
        places, known = unit(profiles.places), profiles.activity > 0
        activity = np.log1p(profiles.activity)
        activity[known] -= activity[known].mean()
        audiences = unit(summed(buyers_of, places / np.sqrt(load + 1)[:, None]))
        biases["buyers' activity"] = among_buyers(activity) * count / (count + 2)
        tastes += [
            View(places, audiences, {"browsing": one, "browsing by buyers": log_count}),
            View(unit(summed(purchases, audiences)), audiences, {"browsing of neighbours": one}),
            View(activity[:, None], one[:, None], {"buyers by activity": log_count - log_count.mean()}),
        ]
    everyone = np.ones((len(load), 1), np.float32)
    return [View(everyone, one[:, None], biases), View(log_load[:, None], one[:, None], by_purchases)], tastes
