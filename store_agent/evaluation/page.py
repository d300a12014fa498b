"""The report: one HTML page that runs no script and asks for nothing, with the JSON beside it."""

import base64
import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from shared.errors import InputError
from shared.storage.files import check_writable, write_private
from store_agent.estimate import Estimate
from store_agent.evaluation.results import KIND, Evaluation, Group, Point

MIN_DRAWN = 30
"""A smaller group is too noisy to draw, and appears only in the chart's table."""


def render(evaluation: Evaluation) -> str:
    """The page."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(axis=axis, line_chart=line_chart, least_drawn=MIN_DRAWN)
    style = templates.get_template("report.css").render()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return templates.get_template("report.html").render(vars(evaluation), style=style, style_digest=digest)


def json_path(page: Path) -> Path:
    """Where the JSON goes. Call it before the work, to find a bad path early."""
    if page.is_dir() or page.suffix.lower() not in (".html", ".htm"):
        raise InputError("The report's name must end in .html; the JSON is written beside it.")
    check_writable(page)
    beside = page.with_suffix(".json")
    if beside.exists():
        with beside.open("rb") as file:
            if KIND.encode() not in file.read(100):
                raise InputError(f"{beside} is not a report and would be lost. Give the report another name.")
    return beside


def save(evaluation: Evaluation, page: Path) -> None:
    """Write the page and its JSON. Each is whole or absent."""
    html, figures = render(evaluation), evaluation.to_json()
    write_private(json_path(page), figures.encode())
    write_private(page, html.encode(errors="replace"))


@dataclass(frozen=True)
class Axis:
    """Places a value as a percentage of the chart, which then fits any screen while text keeps its size."""

    ticks: tuple[float, ...]

    def across(self, value: float) -> float:
        """From the left."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def down(self, value: float) -> float:
        """From the top."""
        return round(100 - self.across(value), 2)


@dataclass(frozen=True)
class LineChart:
    """Where each group and each label goes, from left to right."""

    marks: list[tuple[float, Group]]
    labels: list[tuple[float, str]]
    axis: Axis


def axis(estimates: Iterable[Estimate]) -> Axis:
    """About five round ticks that enclose zero and all the intervals."""
    ends = [end for e in estimates for end in (e.low, e.value, e.high)] + [0.0]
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
        axis(group.found[model] for group in drawn for model in models),
    )
