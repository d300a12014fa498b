"""Fits the weights of each task to the latest periods, each predicted from the orders before it alone."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Floats
from store_agent.model.contents import History, Model
from store_agent.ranking.signals.trends import read_clock
from store_agent.ranking.signals.weights import ALONE, PRIORS, TRAITS, Weights
from store_agent.ranking.tuning.softmax import Lists, fit_softmax
from store_agent.ranking.tuning.windows import Window

EarlierFactors = Callable[[int], tuple[Floats, Floats]]
"""Trains factors for the same customers and items on what was known before a time."""

LARGE_SHOP = 500_000
"""From this many lines, two windows are evidence enough. A smaller shop gets three."""
TOP_OF_A_LIST = 30
MIN_LINES = 200
"""A window needs this many lines, in it and before it."""
TRUST, JOINED_TRUST, ITEM_TRUST = 30.0, 100.0, 300.0
"""How many choices the prior of a feature counts for."""


def tune(model: Model, terms: csr_array, earlier: EarlierFactors | None) -> Weights:
    """The weights of every task. Without `earlier`, the factors get none."""
    weights = PRIORS | {"joined": PRIORS["joined"] if earlier else ALONE}
    firsts, strangers, window = [], [], None
    periods = list(_periods(model))
    factors = earlier(periods[-1][0]) if earlier and periods else None  # before a window takes any memory
    for cut, later, weight in periods:
        window = None  # frees the last one's memory first
        window = Window(model, terms, cut, later, weight, is_last=cut == periods[-1][0])
        # The candidates include those of the last fit, so that this one can correct its mistakes.
        firsts.append(window.first_purchases(weights))
        strangers.append(window.strangers(weights))
        weights["first"] = _fit(firsts, "first", window)
        weights["stranger"] = _fit(strangers, "stranger", window)
    if window is None:
        return weights
    del firsts
    weights["again"] = _fit_repeats(window, weights)
    weights["cart"] = _fit([window.carts(weights)], "cart", window)
    if factors:
        joined = _fit([window.joined(weights, *factors)], "joined", window)
        weights["joined"] = joined if joined["factors"] > 0 else ALONE
    return weights


def _fit_repeats(window: Window, weights: Weights) -> dict[str, float]:
    """Most candidates are old purchases that no list would show, so a second fit looks at the top alone."""
    repeats = window.repeats(weights)
    return _fit([repeats.best(_fit([repeats], "again", window), TOP_OF_A_LIST)], "again", window)


def _periods(model: Model) -> Iterator[tuple[int, History, float]]:
    """The start, lines and weight of each recent period that has enough lines, oldest first."""
    clock, times = read_clock(model.line_times), model.line_times
    for back in range(2 if len(times) >= LARGE_SHOP else 3, 0, -1):
        cut = int(clock.now - back * clock.period)
        inside = (times >= cut) & (times <= cut + clock.period)
        if min(np.count_nonzero(inside), np.count_nonzero(times[: model.line_starts[-2]] < cut)) >= MIN_LINES:
            later = History(*(column[inside] for column in model.history))
            yield cut, later, 0.7 ** (back - 1)


def _fit(samples: Sequence[Lists], task: str, window: Window) -> dict[str, float]:
    trust = dict.fromkeys(samples[0].features, JOINED_TRUST if task == "joined" else TRUST)
    # All customers see the same few trends, so many choices say less of an item feature than they seem to.
    choices = 0 if task == "again" else sum(float(lists.chosen.sum()) for lists in samples)
    item_trust = ITEM_TRUST + choices / 2
    trust |= {name + ending: item_trust for name in window.signals.item_features for ending in TRAITS}
    trust["factors"] = TRUST / 3  # browsing is worth nothing to some shops, and half of the score to others
    return fit_softmax(samples, PRIORS[task], trust)
