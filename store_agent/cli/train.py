"""`store-agent train`, `jobs` and `cancel`."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

import store_agent as api
from shared.console import JsonFlag, StateOption, expands_options, print_json, say, showing_progress
from shared.recipe.options import TrainOptions
from store_agent.cli.orders import OrdersArgument
from store_agent.orders.options import OrderOptions

commands = typer.Typer()


@commands.command()
@expands_options
def train(
    state: StateOption,
    orders: OrdersArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to replace.")],
    options: TrainOptions,
    reading: OrderOptions,
    no_tune: Annotated[bool, typer.Option("--no-tune", help="Reuse the last tuned settings.")] = False,
    allow_shrink: Annotated[
        bool, typer.Option("--allow-shrink", help="Replace a model that has over twice the customers.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Train a model at the collator."""
    with showing_progress() as progress:
        done = api.Agent(state).train(
            orders, out, options, reading, tune=not no_tune, allow_shrink=allow_shrink, progress=progress
        )
    for notice in done.notices:
        say(notice)
    if as_json:
        return print_json(done)
    weights = ", ".join(
        f"{signal} {weight:.3g}" for signal, weight in done.browsing_weights.items() if weight
    )
    print(f"Wrote {out}: {done.customers:,} customers, {done.items:,} items, {done.purchases:,} purchases.")
    print(
        f"Matched: {done.matched:,} customers ({done.matched / done.customers:.0%}), "
        f"under the {done.release} release."
    )
    print(f"Browsing weight: {weights or '0, since it did not help on held-out purchases'}.")
    if done.skipped:
        print(
            "Rows skipped: "
            + ", ".join(f"{count:,} {reason}" for reason, count in done.skipped.items())
            + "."
        )
    return None


@commands.command()
def jobs(state: StateOption, as_json: JsonFlag = False) -> None:
    """List this store's newest jobs at the collator."""
    listed = api.Agent(state).jobs()
    if as_json:
        print_json({"jobs": [asdict(job) for job in listed]})
    else:
        lines = [
            f"{job.job}  {datetime.fromtimestamp(job.submitted, UTC):%Y-%m-%dT%H:%M:%SZ} "
            f" {job.refusal or job.stage}"
            for job in listed
        ]
        print("\n".join(lines) or "No jobs.")


@commands.command()
def cancel(state: StateOption, job: str) -> None:
    """End a queued or running job."""
    api.Agent(state).cancel(job)
    print("The job is ended, and the collator has deleted its upload and result.")
