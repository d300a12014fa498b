"""The report: one HTML page that runs no script and asks for nothing, with the JSON beside it."""

import base64
import hashlib
import tempfile
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from shared.errors import InputError
from shared.storage.files import write_private
from store_agent.evaluation import charts
from store_agent.evaluation.results import KIND, Evaluation


def render(evaluation: Evaluation) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(axis=charts.axis, line_chart=charts.line_chart, least_drawn=charts.MIN_DRAWN)
    style = templates.get_template("report.css").render()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return templates.get_template("report.html").render(vars(evaluation), style=style, style_digest=digest)


def json_path(page: Path) -> Path:
    """Where the JSON goes. Call it before the work, to find a bad path early."""
    if page.is_dir() or page.suffix.lower() not in (".html", ".htm"):
        raise InputError("The report's name must end in .html; the JSON is written beside it.")
    if not page.parent.is_dir():
        raise InputError(f"The folder {page.parent} does not exist. Create it, or name another.")
    try:
        tempfile.TemporaryFile(dir=page.parent).close()
    except OSError:
        raise InputError(f"The folder {page.parent} cannot be written to. Name another with --out.") from None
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
