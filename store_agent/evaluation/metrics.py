"""The metrics, and their paired bootstrap over customers.

A figure is held as a vector: its value on the test customers, then its value on each resample of them.
All models share the resamples, so arithmetic on two figures gives a paired interval.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Floats, Integers
from shared.recipe.holdout import NO_ITEM, Listed
from store_agent.evaluation.results import JOINED, Estimate, Group
from store_agent.evaluation.split import buyers

RESAMPLES = 1000
PURCHASE_BANDS = (0, 1, 2, 3, 5, 10, 20)
BUYER_BANDS = (0, 3, 10, 30, 100, 1000)


class Bootstrap:
    def __init__(self, customers: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._copies = np.ones((1 + RESAMPLES, customers), np.float32)
        for resample in self._copies[1:]:
            resample[:] = np.bincount(rng.integers(customers, size=customers), minlength=customers)

    def mean(self, values: Floats) -> Floats:
        # Not by BLAS, whose threads would take longer to wake than the sums do.
        return np.asarray(np.vecdot(self._copies, values.astype(np.float32)), np.float64) / len(values)

    def distinct(self, lists: Integers) -> Floats:
        """How many different items the customers' lists hold."""
        customers, places = np.nonzero(lists != NO_ITEM)
        items = lists[customers, places]
        order = np.argsort(items)
        # A resample holds an item if it drew any of the customers who were shown it.
        firsts = np.flatnonzero(np.diff(items[order], prepend=NO_ITEM))
        held = np.bitwise_or.reduceat(self._drawn[customers[order]], firsts).view(np.uint8)
        counts = np.zeros(len(self._copies))
        for first in range(0, len(held), 255):  # so many ones add up within a byte
            flags = np.unpackbits(held[first : first + 255], axis=1, count=len(counts))
            counts += flags.sum(axis=0, dtype=np.uint8)
        # A resample repeats customers and so always holds fewer items: keep its spread, not its level.
        counts[1:] += counts[0] - counts[1:].mean()
        return counts

    @cached_property
    def _drawn(self) -> Integers:
        """For each customer, one bit for each resample that has them."""
        flags = np.pad(self._copies > 0, ((0, -len(self._copies) % 64), (0, 0)))
        return np.packbits(np.ascontiguousarray(flags.T), axis=1).view(np.uint64)


def estimate(figure: Floats) -> Estimate:
    low, high = np.quantile(figure[1:], [0.025, 0.975])
    return Estimate(*(round(float(number), 6) for number in (figure[0], low, high)))


def gain(joined: Floats, rival: Floats) -> Estimate:
    """1 - joined / rival, for two MPRs; no lower than -1, which is also the loss to a flawless rival."""
    return estimate((rival - joined) / np.maximum(np.maximum(rival, joined - rival), 1e-12))


def measure(
    answers: Listed, hidden: Integers, obvious: Integers, purchases: csr_array, bootstrap: Bootstrap
) -> dict[str, Floats]:
    """Every metric of one model. `obvious` holds the same customers' lists of best sellers.

    With one hidden purchase each, recall is the hit rate, precision is recall / k and the ideal DCG is 1.
    Novelty is the mean -log2 of the share of customers who bought a listed item. Serendipity is the
    rate of hits that the best sellers miss.
    """
    lists, k = answers.lists, answers.lists.shape[1]
    listed, found = lists != NO_ITEM, lists == hidden[:, None]
    hits = found.any(axis=1)
    surprise = -np.log2(np.maximum(buyers(purchases), 1) / purchases.shape[0])
    return {
        "mpr": bootstrap.mean(answers.percentiles),
        "precision": bootstrap.mean(hits / k),
        "recall": bootstrap.mean(hits * 1.0),
        "ndcg": bootstrap.mean(found @ (1 / np.log2(np.arange(k) + 2))),
        "coverage": np.clip(bootstrap.distinct(lists) / purchases.shape[1], 0, 1),
        "novelty": bootstrap.mean((surprise[lists] * listed).sum(axis=1) / np.maximum(listed.sum(axis=1), 1)),
        "serendipity": bootstrap.mean(1.0 * (hits & (obvious != hidden[:, None]).all(axis=1))),
    }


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
