"""`store-agent evaluate`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from shared.console import JsonFlag, StateOption, expands_options, say, showing_progress
from shared.recipe.options import TrainOptions
from store_agent.cli.orders import OrdersArgument
from store_agent.evaluation.options import EvaluationOptions
from store_agent.orders.options import OrderOptions

commands = typer.Typer()


@commands.command()
@expands_options
def evaluate(
    state: StateOption,
    orders: OrdersArgument,
    evaluation: EvaluationOptions,
    training: TrainOptions,
    reading: OrderOptions,
    out: Annotated[Path, typer.Option(help="The page to write. The JSON goes beside it.")] = Path(
        "report.html"
    ),
    as_json: JsonFlag = False,
) -> None:
    """Measure what browsing is worth, on purchases hidden from every model."""
    from store_agent.agent import Agent
    from store_agent.evaluation import page

    figures = page.json_path(out)
    with showing_progress() as progress:
        result = Agent(state).evaluate(orders, training, evaluation, reading, progress=progress)
    page.save(result, out)
    paragraphs = (result.verdict.headline, *result.verdict.explanation)
    print(result.to_json() if as_json else "\n\n".join(textwrap.fill(text, 100) for text in paragraphs))
    for notice in result.notices:
        say(notice)
    if result.curves.cut_short:
        say(f"The curves are incomplete. {result.curves.cut_short}")
    say(f"Wrote {out} and {figures}.")
