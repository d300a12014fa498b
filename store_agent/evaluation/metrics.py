"""The metrics, and their paired bootstrap over customers.

A figure is held as a vector: its value on the test customers, then its value on each resample of them.
All models share the resamples, so arithmetic on two figures gives a paired interval.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Flags, Floats, Integers
from shared.recipe.holdout import NO_ITEM, Listed
from store_agent.estimate import Estimate
from store_agent.evaluation.results import LABELS, Group, ModelResult
from store_agent.evaluation.split import Split, buyers

RESAMPLES = 1000


class Marks(NamedTuple):
    """How one model did for each test customer."""

    percentiles: Floats
    found: Integers
    """How many of their hidden purchases were in their list."""


class Bootstrap:
    """Resamples of the test customers."""

    def __init__(self, customers: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._copies = np.ones((1 + RESAMPLES, customers), np.float32)
        for resample in self._copies[1:]:
            resample[:] = np.bincount(rng.integers(customers, size=customers), minlength=customers)

    def mean(self, values: Floats | Integers) -> Floats:
        """The mean of one value for each customer."""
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
    """A figure with its 95% percentile interval."""
    low, high = np.quantile(figure[1:], [0.025, 0.975])
    return Estimate(*(round(float(number), 6) for number in (figure[0], low, high)))


def gain(judged: Floats, rival: Floats) -> Estimate:
    """1 - judged / rival, for two MPRs; no lower than -1, which is also the loss to a flawless rival."""
    return estimate((rival - judged) / np.maximum(np.maximum(rival, judged - rival), 1e-12))


def hits(lists: Integers, hidden: csr_array) -> Flags:
    """Which places of each customer's list hold one of their hidden purchases."""
    cells = hidden[np.repeat(np.arange(len(lists)), lists.shape[1]), lists.ravel()]
    return np.asarray((cells.reshape(lists.shape) > 0) & (lists != NO_ITEM))


def measure(
    answers: Listed, hidden: csr_array, obvious: Integers, purchases: csr_array, bootstrap: Bootstrap
) -> dict[str, Floats]:
    """Every metric of one model, as docs/method/evaluation.md defines them. `obvious` lists best sellers."""
    lists, k = answers.lists, answers.lists.shape[1]
    listed, found, wanted = lists != NO_ITEM, hits(lists, hidden), np.diff(hidden.indptr)
    discounts = 1 / np.log2(np.arange(k) + 2)
    surprise = -np.log2(np.maximum(buyers(purchases), 1) / purchases.shape[0])
    unexpected = (lists[:, :, None] != obvious[:, None]).all(axis=2)
    return {
        "found": 1000 * bootstrap.mean(found.sum(axis=1)),
        "mpr": bootstrap.mean(answers.percentiles),
        "precision": bootstrap.mean(found.mean(axis=1)),
        "recall": bootstrap.mean(found.sum(axis=1) / wanted),
        "ndcg": bootstrap.mean(found @ discounts / discounts.cumsum()[np.minimum(wanted, k) - 1]),
        "coverage": np.clip(bootstrap.distinct(lists) / purchases.shape[1], 0, 1),
        "novelty": bootstrap.mean((surprise[lists] * listed).sum(axis=1) / np.maximum(listed.sum(axis=1), 1)),
        "serendipity": bootstrap.mean((found & unexpected).sum(axis=1) / wanted),
    }


def compare_models(
    test: Split, answers: dict[str, Listed], settings: dict[str, dict[str, Any]], seed: int
) -> dict[str, ModelResult]:
    """Every metric of every model, and how far the first model is ahead of each."""
    bootstrap = Bootstrap(len(test.questions), seed)
    obvious = answers["recent" if "recent" in answers else "popularity"].lists
    figures = {
        name: measure(given, test.hidden, obvious, test.visible.purchases, bootstrap)
        for name, given in answers.items()
    }
    judged = next(iter(figures.values()))
    return {
        name: ModelResult(
            label=LABELS[name],
            settings=settings[name],
            metrics={metric: estimate(figure) for metric, figure in own.items()},
            differences={metric: estimate(judged[metric] - figure) for metric, figure in own.items()},
            gain=gain(judged["mpr"], own["mpr"]),
        )
        for name, own in figures.items()
    }


def mark(test: Split, answers: dict[str, Listed]) -> dict[str, Marks]:
    """For each model, where it ranked each hidden purchase, and how many of them each list held."""
    return {name: Marks(a.percentiles, hits(a.lists, test.hidden).sum(axis=1)) for name, a in answers.items()}


def compare(label: str, marks: dict[str, Marks], rival: str, seed: int) -> Group:
    """The figures of one group of customers, and how far the first model is ahead of `rival`."""
    judged = next(iter(marks))
    customers = len(marks[judged].found)
    bootstrap = Bootstrap(customers, seed)
    mpr = {model: bootstrap.mean(own.percentiles) for model, own in marks.items()}
    found = {model: 1000 * bootstrap.mean(own.found) for model, own in marks.items()}
    return Group(
        label,
        customers,
        mpr={model: estimate(figure) for model, figure in mpr.items()},
        gain=gain(mpr[judged], mpr[rival]),
        found={model: estimate(figure) for model, figure in found.items()},
        more_found=estimate(found[judged] - found[rival]),
    )


def break_down(
    counts: Integers, bands: tuple[int, ...], marks: dict[str, Marks], rival: str, seed: int
) -> tuple[Group, ...]:
    """One group for each band that holds a customer. A band runs from its number up to the next."""
    labels = [f"{low}-{end - 1}" if end - low > 1 else f"{low}" for low, end in pairwise(bands)]
    labels.append(f"{bands[-1]}+")
    band_of, groups = np.digitize(counts, bands) - 1, []
    for band in np.unique(band_of):
        within = {model: Marks(*(each[band_of == band] for each in own)) for model, own in marks.items()}
        groups.append(compare(labels[band], within, rival, seed))
    return tuple(groups)
