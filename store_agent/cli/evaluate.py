"""`store-agent evaluate`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

import store_agent as api
from shared.cli.console import JsonFlag, OptionalState, expands_options, say, showing_progress
from shared.recipe.options import TrainOptions
from store_agent.cli.orders import OrdersArgument
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.orders.options import OrderOptions

commands = typer.Typer()
DEFAULT_PAGE = Path("report.html")


@commands.command()
@expands_options
def evaluate(
    orders: OrdersArgument,
    evaluation: EvaluationOptions,
    training: TrainOptions,
    reading: OrderOptions,
    out: Annotated[Path, typer.Option(help="The page to write. The JSON goes beside it.")] = DEFAULT_PAGE,
    state: OptionalState = None,
    alone: Annotated[
        bool, typer.Option("--alone", help="Use no collator, and compare with simple methods.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Measure how well the lists foresee purchases that no model saw, and what browsing adds."""
    if not (state or alone):
        raise typer.BadParameter("Give --state to measure what browsing is worth, or --alone.")
    from store_agent.evaluation import page, study

    figures = page.json_path(out)
    with showing_progress() as progress:
        if state and not alone:
            result = api.Agent(state).evaluate(orders, training, evaluation, reading, progress=progress)
        else:
            read = api.Agent(state).read if state else api.read_orders  # a state knows who was erased
            history = read(orders, reading, needs_times=evaluation.hold_out == Hide.LATEST, progress=progress)
            result = study.evaluate(history, None, training, evaluation, progress=progress)
    page.save(result, out)
    paragraphs = (result.verdict.headline, *result.verdict.explanation, f"Next: {result.verdict.next_step}")
    print(result.to_json() if as_json else "\n\n".join(textwrap.fill(text, 100) for text in paragraphs))
    for notice in result.notices:
        say(notice)
    if result.curves.cut_short:
        say(f"The curves are incomplete. {result.curves.cut_short}")
    say(f"Wrote {out} and {figures}.")
