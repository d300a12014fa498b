"""`store-agent train`, `jobs` and `cancel`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import store_agent as api
from shared.cli.console import (
    JsonFlag,
    OptionalState,
    StateOption,
    expands_options,
    print_json,
    say,
    showing_progress,
)
from shared.modes import Release
from shared.recipe.options import TrainOptions
from shared.utc import format_utc
from store_agent.cli.orders import OrdersArgument
from store_agent.orders.options import OrderOptions
from store_agent.searching.options import SearchSetup

if TYPE_CHECKING:
    from store_agent.training import Training

commands = typer.Typer()


AllowShrink = Annotated[
    bool,
    typer.Option(
        "--allow-shrink", help="Go live even if most purchases or items are lost, or orders are older."
    ),
]


@commands.command()
@expands_options
def train(
    orders: OrdersArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to replace.")],
    options: TrainOptions,
    reading: OrderOptions,
    search: SearchSetup,
    state: OptionalState = None,
    alone: Annotated[bool, typer.Option("--alone", help="Use no collator. It needs no state.")] = False,
    site: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST", help="Learn what visitors of this site buy. Repeat for several."),
    ] = None,
    no_tune: Annotated[bool, typer.Option("--no-tune", help="Reuse the last tuned settings.")] = False,
    allow_shrink: AllowShrink = False,
    as_json: JsonFlag = False,
) -> None:
    """Train a model with the collator, or alone."""
    if not (state or alone):
        raise typer.BadParameter("Give --state to train with a collator, or --alone.")
    from store_agent import training
    from store_agent.partnership.state import AgentState

    open_state = AgentState.open_or_create if alone else AgentState
    with showing_progress() as progress:
        done = training.train(
            orders,
            out,
            options,
            reading,
            search=search,
            state=open_state(state) if state else None,
            alone=alone,
            tune=not no_tune,
            allow_shrink=allow_shrink,
            sites=site or (),
            progress=progress,
        )
    for notice in done.notices:
        say(notice)
    (print_json if as_json else _show)(done)


def _show(done: Training) -> None:
    size = f"{done.customers:,} customers, {done.items:,} items, {done.purchases:,} purchases"
    print(f"Wrote {done.model}: {size}.")
    if done.job:
        share = done.matched / max(done.customers, 1)
        print(f"Matched: {done.matched:,} customers ({share:.0%}), under the {done.release} release.")
        weights = ", ".join(
            f"{'cohorts' if done.release == Release.COHORT else signal} {weight:.3g}"
            for signal, weight in done.browsing_weights.items()
            if weight
        )
        print(f"Browsing weight: {weights or '0, since it did not help on held-out purchases'}.")
    if done.asked is not None:
        print(f"New IDs that the collator asked about: {done.asked:,}.")
    if done.sites:
        print(f"Sites whose visitors can be served: {', '.join(done.sites)}.")
    if done.unlisted:
        print(f"Items that the catalog does not list, and that are not recommended: {done.unlisted:,}.")
    if done.ratings:
        print(f"Ratings fitted: {done.ratings:,}.")
    print_skipped(done.skipped)


def print_skipped(skipped: dict[str, int]) -> None:
    """Print how many rows of the orders were skipped for each reason, if any were."""
    if skipped:
        print(f"Rows skipped: {', '.join(f'{count:,} {reason}' for reason, count in skipped.items())}.")


@commands.command()
def jobs(state: StateOption, as_json: JsonFlag = False) -> None:
    """List this store's newest jobs at the collator."""
    listed = api.Agent(state).jobs()
    if as_json:
        print_json({"jobs": [asdict(job) for job in listed]})
    else:
        lines = [f"{job.job}  {format_utc(job.submitted)}  {job.refusal or job.stage}" for job in listed]
        print("\n".join(lines) or "No jobs.")


@commands.command()
def cancel(state: StateOption, job: str) -> None:
    """End a queued or running job."""
    api.Agent(state).cancel(job)
    print("The job is ended, and the collator has deleted its upload and result.")
