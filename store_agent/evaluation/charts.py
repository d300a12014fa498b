"""Where the marks of each chart go.

Positions are percentages of the chart, so a chart fits any screen while its text keeps its size.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from store_agent.evaluation.results import Estimate, Group, Point

MIN_DRAWN = 30
"""A smaller group is too noisy to draw, and appears only in the chart's table."""


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]

    def across(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)


@dataclass(frozen=True)
class LineChart:
    marks: list[tuple[float, Group]]
    labels: list[tuple[float, str]]
    axis: Axis


def axis(estimates: Iterable[Estimate], *, from_zero: bool = True) -> Axis:
    """About five round ticks that enclose all the intervals."""
    ends = [end for e in estimates for end in (e.low, e.value, e.high)] + [0.0] * from_zero
    rough = max(max(ends) - min(ends), 0.01) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
    first = math.floor(min(ends) / step)
    return Axis(tuple(step * n for n in range(first, max(math.ceil(max(ends) / step), first + 1) + 1)))


def line_chart(groups: Sequence[Group], models: Sequence[str]) -> LineChart | None:
    """Bands are spaced evenly, and the points of a curve by their share."""
    drawn = [group for group in groups if group.customers >= MIN_DRAWN]
    if not drawn:
        return None
    places = [100 * point.share for point in drawn if isinstance(point, Point)]
    if places:
        labels = [(float(share), f"{share}%") for share in range(0, 101, 25)]
    else:
        places = [100 * (n + 0.5) / len(drawn) for n in range(len(drawn))]
        labels = [(at, group.label) for at, group in zip(places, drawn, strict=True)]
    return LineChart(
        [(round(at, 2), group) for at, group in zip(places, drawn, strict=True)],
        labels,
        axis((group.mpr[model] for group in drawn for model in models), from_zero=False),
    )
