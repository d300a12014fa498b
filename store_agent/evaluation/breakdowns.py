"""MPR for bands of the test customers."""

from itertools import pairwise

import numpy as np

from shared.arrays import Floats, Integers
from store_agent.evaluation.metrics import Bootstrap, estimate, gain
from store_agent.evaluation.results import JOINED, Group

PURCHASE_BANDS = (0, 1, 2, 3, 5, 10, 20)
BUYER_BANDS = (0, 3, 10, 30, 100, 1000)


def compare(label: str, percentiles: dict[str, Floats], rival: str, seed: int) -> Group:
    customers = len(percentiles[JOINED])
    bootstrap = Bootstrap(customers, seed)
    mpr = {model: bootstrap.mean(ranks) for model, ranks in percentiles.items()}
    estimates = {model: estimate(figure) for model, figure in mpr.items()}
    return Group(label, customers, estimates, gain(mpr[JOINED], mpr[rival]))


def break_down(
    counts: Integers, bands: tuple[int, ...], percentiles: dict[str, Floats], rival: str, seed: int
) -> tuple[Group, ...]:
    """One group for each band that holds a customer. A band runs from its number up to the next."""
    labels = [f"{low}-{end - 1}" if end - low > 1 else f"{low}" for low, end in pairwise(bands)]
    labels.append(f"{bands[-1]}+")
    band_of = np.digitize(counts, bands) - 1
    return tuple(
        compare(
            labels[band], {model: ranks[band_of == band] for model, ranks in percentiles.items()}, rival, seed
        )
        for band in np.unique(band_of)
    )
