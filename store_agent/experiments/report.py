"""Says from order exports whether one arm of an experiment sold more than another."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import combinations
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from shared.arrays import NO_TIME, Floats, Integers
from shared.conditions import DAY
from shared.errors import InputError
from shared.progress import Progress, silent
from shared.tables.inputs import Inputs
from shared.utc import format_utc
from store_agent.estimate import Estimate
from store_agent.experiments.arms import Experiment, experiment_of
from store_agent.experiments.statistics import arm_means, critical_value, predict
from store_agent.model.contents import Model
from store_agent.orders.history import Orders
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_orders

HALF_LIVES = (30 * DAY, 180 * DAY)
POWER = 0.8
"""The chance of finding a real lift that the advice on waiting aims at."""
LONGEST_WAIT = 365


@dataclass(frozen=True)
class Arm:
    """One arm's counts, and its orders and revenue per customer after allowing for earlier orders."""

    customers: int
    buyers: int
    per_customer: dict[str, Estimate]


@dataclass(frozen=True)
class Difference:
    """One arm's figure per customer minus another's. All the intervals hold together 95 times in 100."""

    arm: str
    against: str
    measure: str
    per_customer: Estimate
    sure: bool


@dataclass(frozen=True)
class ExperimentReport:
    """What an experiment has shown. It is the JSON document, field for field."""

    since: str
    until: str
    outcome: Literal["difference", "no-difference", "too-early"]
    headline: str
    days_to_wait: int | None
    """If it is too early: about how many more days of orders would show the lift that was asked about."""
    arms: dict[str, Arm]
    differences: tuple[Difference, ...]
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    """Everyone who ordered before or during the experiment. Outcomes are customers by measures."""

    keys: list[str]
    measures: tuple[str, ...]
    outcomes: Floats
    history: Floats
    """Customers by sums over their earlier orders."""

    def predicted(self) -> Floats:
        """The outcomes that the history would predict, whatever the arm."""
        return predict(self.history, self.outcomes)


def report_experiment(
    model: Model,
    orders: Inputs,
    reading: OrderOptions = OrderOptions(),
    *,
    since: datetime | None = None,
    lift: float = 0.05,
    progress: Progress = silent,
) -> ExperimentReport:
    """Compare orders and revenue per customer between the arms of the model's experiment.

    `since` replaces its start. `lift` is the smallest rise in orders that is worth waiting for.
    """
    if not (experiment := experiment_of(model)):
        raise InputError("This model holds no experiment. Start one with `store-agent experiment start`.")
    if not lift > 0:
        raise InputError("--lift must be above 0. Write 0.05 for 5%.")
    reading = replace(reading, phone_region=model.phone_region.item() or None)
    read = read_orders(orders, reading, needs_times=True, progress=progress)
    start = int(since.replace(tzinfo=since.tzinfo or UTC).timestamp()) if since else experiment.started
    end = min(int(read.lines.time[-1]) + 1, experiment.stopped or 2**62)
    sample = gather(model, read, start, end)
    arms, differences, margin = compare(experiment, sample)

    # The margin of error shrinks, at best, with the root of the time.
    days = (end - start) / DAY
    wait = math.ceil(days * (margin / lift) ** 2 - days)
    outcome: Literal["difference", "no-difference", "too-early"]
    if sure := [difference for difference in differences if difference.sure]:
        outcome, headline = "difference", " ".join(_sentence(difference, arms) for difference in sure)
    elif wait <= 0:
        outcome = "no-difference"
        headline = (
            f"No arm sold surely more, and a lift of {lift:.0%} in orders would most likely have shown."
        )
    else:
        outcome = "too-early"
        headline = f"It is too early to tell: so far only a lift of {margin:.0%} in orders would show. "
        if wait <= LONGEST_WAIT:
            headline += f"To see {lift:.0%}, the experiment needs at least {wait:,} more days."
        else:
            later = margin * math.sqrt(days / (days + 90))
            headline += f"To see {lift:.0%} takes over a year. Another 90 days show {later:.0%} at best."
    return ExperimentReport(
        since=format_utc(start),
        until=format_utc(end),
        outcome=outcome,
        headline=headline,
        days_to_wait=wait if outcome == "too-early" else None,
        arms=arms,
        differences=differences,
        notices=tuple(_notices(experiment, read, sample, start)),
    )


def gather(model: Model, orders: Orders, start: int, end: int) -> Sample:
    """What each customer bought from `start` to `end`, and what their earlier orders would predict.

    The model knows everyone's earlier orders, though not what was paid. The exports may know that too.
    """
    lines = orders.lines[orders.lines.customer >= 0]
    during = lines[(lines.time >= start) & (lines.time < end)]
    if not len(during):
        raise InputError(
            f"No customer ordered between {format_utc(start)} and the end of the experiment or of the "
            "exports. Give a later export."
        )
    keys, numbers = np.unique(np.r_[model.customer_keys, orders.customer_keys], return_inverse=True)
    in_model, in_exports = np.split(numbers, [len(model.customer_keys)])

    def totals(customers: Integers, order: Integers, money: Floats, weights: Floats) -> list[Any]:
        first = np.unique(order, return_index=True)[1]
        return [
            np.bincount(customers[first], weights[first], len(keys)),
            np.bincount(customers, weights * np.nan_to_num(money), len(keys)),
        ]

    outcomes = totals(in_exports[during.customer], during.order, during.amount, np.ones(len(during)))
    history, known = [], model.history
    for rows, source, money in (
        (in_model, known, np.nan_to_num(model.item_prices, nan=1)[known.item]),
        (in_exports, lines, lines.amount),
    ):
        earlier = (source.customer >= 0) & (source.time != NO_TIME) & (source.time < start)
        for half_life in HALF_LIVES:
            weights = 0.5 ** ((start - source.time[earlier]) / half_life)
            history += totals(rows[source.customer[earlier]], source.order[earlier], money[earlier], weights)
    before = np.abs(np.column_stack(history))
    returning = before.any(axis=1)
    counted = returning | (outcomes[0] > 0)
    measures = ("orders", "revenue") if outcomes[1].any() else ("orders",)
    after = np.column_stack(outcomes[: len(measures)])[counted]
    return Sample(keys[counted].tolist(), measures, after, np.c_[before, returning][counted])


def compare(experiment: Experiment, sample: Sample) -> tuple[dict[str, Arm], tuple[Difference, ...], float]:
    """Each arm, each difference, and the smallest lift in orders that this much data would likely show."""
    names, numbers = experiment.arms, experiment.arm_numbers(sample.keys)
    predicted = sample.predicted()
    means, variances = arm_means(numbers, len(names), sample.outcomes, predicted)
    critical = critical_value(len(names), sample.outcomes - predicted)
    # An arm's own mean varies less than its part in a difference, since all arms share the overall mean.
    errors = 1.96 * np.sqrt(variances * (1 - 1 / len(names)))
    arms = {
        name: Arm(
            customers=int(np.count_nonzero(numbers == n)),
            buyers=int(np.count_nonzero(sample.outcomes[numbers == n, 0])),
            per_customer=dict(
                zip(sample.measures, map(_within, means[n], errors[n], strict=True), strict=True)
            ),
        )
        for n, name in enumerate(names)
    }
    differences = []
    for one, other in combinations(range(len(names)), 2):
        gaps = means[one] - means[other]
        margins = critical * np.sqrt(variances[one] + variances[other])
        for measure, gap, margin in zip(sample.measures, gaps, margins, strict=True):
            sure = bool(abs(gap) > margin > 0)
            differences.append(Difference(names[one], names[other], measure, _within(gap, margin), sure))
    error = math.sqrt(2 * variances[:, 0].mean()) / float(sample.outcomes[:, 0].mean())
    return arms, tuple(differences), (critical + NormalDist().inv_cdf(POWER)) * error


def _within(value: float, margin: float) -> Estimate:
    return Estimate(*(round(float(number), 6) for number in (value, value - margin, value + margin)))


def _sentence(difference: Difference, arms: dict[str, Arm]) -> str:
    gap, names = difference.per_customer.value, (difference.arm, difference.against)
    winner, loser = names if gap > 0 else names[::-1]
    base = arms[loser].per_customer[difference.measure].value
    share = f"{abs(gap) / base:.1%} " if base > 0 else ""
    return f"The {winner} arm had {share}more {difference.measure} per customer than the {loser} arm."


def _notices(experiment: Experiment, orders: Orders, sample: Sample, start: int) -> Iterator[str]:
    if start < experiment.started:
        yield "This counts orders from before the experiment started, when all arms saw the same lists."
    if orders.lines.time[0] > start + 2 * DAY:
        yield f"The exports begin at {format_utc(orders.lines.time[0])}. Give every order since the start."
    during = orders.lines[orders.lines.time >= start]
    if "revenue" not in sample.measures:
        yield "The orders have no amounts, so revenue is left out. Name them with --amount-column."
    elif unpriced := np.count_nonzero(np.isnan(during.amount)):
        yield f"{unpriced:,} lines have no amount, and add nothing to revenue."
