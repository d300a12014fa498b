"""The shop's sense of time, and what is rising or new in its sales."""

from typing import NamedTuple

import numpy as np

from shared.arrays import NO_TIME, Floats, Integers
from shared.conditions import DAY
from store_agent.model.contents import Model

MIN_PERIOD, MAX_PERIOD = DAY / 24, 60 * DAY


class Clock(NamedTuple):
    """Measures ages in a unit that suits the shop, so that one set of half-lives serves every shop."""

    now: float
    """The time of the latest order. The wall clock plays no part, so a file always gives the same lists."""
    period: float
    """The seconds in which the latest tenth of the lines were bought, within limits."""

    def ages(self, times: Integers) -> Floats:
        """Ages in periods. A line without a time is very old."""
        return np.asarray(np.maximum(self.now - times, 0) / self.period)


def read_clock(times: Integers) -> Clock:
    """The clock of these lines. A few that are dated far ahead of all others do not move it."""
    dated = times[times != NO_TIME]
    if not len(dated):
        return Clock(0.0, MAX_PERIOD)
    tenth, nearly_last = np.quantile(dated, [0.9, 0.995], method="lower")
    period = float(np.clip(nearly_last - tenth, MIN_PERIOD, MAX_PERIOD))
    return Clock(float(dated[dated <= nearly_last + period].max()), period)


def rising(model: Model) -> tuple[Integers, Floats]:
    """The items that sell more than their usual share, and by how much.

    With r for an item's recent sales and e for those that its share of the longer run predicts, the
    score is the Poisson log-likelihood ratio r log(r / e) - (r - e), after adding one sale to both.
    A customer counts once, at their latest purchase.
    """
    guests = slice(model.line_starts[-2], None)
    bought = np.concatenate([model.purchase_items, model.line_items[guests]])
    ages = read_clock(model.line_times).ages(np.concatenate([model.purchase_times, model.line_times[guests]]))
    recent, usual = (
        np.bincount(bought, np.exp2(-ages / half_life), len(model.item_ids)) for half_life in (0.2, 2)
    )
    expected = 1 + usual * recent.sum() / (usual.sum() or 1)
    items = np.flatnonzero(1 + recent > expected)
    recent, expected = 1 + recent[items], expected[items]
    return items, recent * np.log(recent / expected) - (recent - expected)


def arrivals(model: Model) -> tuple[Integers, Floats]:
    """The items with a date of adding or of a first sale, and the days from the latest such date."""
    never = np.iinfo(np.int64).max
    first = np.where(model.item_added == NO_TIME, never, model.item_added)
    np.minimum.at(first, model.line_items, model.line_times)
    items = np.flatnonzero((first != never) & (first != NO_TIME))
    return items, (first[items] - first.max(initial=0, where=first != never)) / DAY
