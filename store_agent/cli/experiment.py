"""`store-agent experiment start`, `stop` and `report`."""

import textwrap
from datetime import datetime
from typing import Annotated

import typer

import store_agent as api
from shared.cli.console import JsonFlag, expands_options, print_json, say, showing_progress
from shared.utc import format_utc
from store_agent.cli.asking import ModelOption, open_model
from store_agent.cli.orders import OrdersArgument
from store_agent.orders.options import OrderOptions

commands = typer.Typer()
experiment = typer.Typer(help="Find out whether the recommendations sell more.", no_args_is_help=True)
commands.add_typer(experiment, name="experiment")


@experiment.command()
def start(model: ModelOption) -> None:
    """Split the customers between the joined model, the model without browsing, and best sellers."""
    started = api.start_experiment(model)
    print(f"Started at {format_utc(started.started)}, with the arms {', '.join(started.arms)}.")


@experiment.command()
def stop(model: ModelOption) -> None:
    """Serve every customer from the model itself again."""
    api.stop_experiment(model)
    print("Stopped. `store-agent experiment report` works until the next experiment starts.")


@experiment.command()
@expands_options
def report(
    model: ModelOption,
    orders: OrdersArgument,
    reading: OrderOptions,
    since: Annotated[
        datetime | None, typer.Option(help="Count orders from this time in UTC, not from the start.")
    ] = None,
    lift: Annotated[
        float, typer.Option(help="The smallest rise in orders that is worth waiting for.")
    ] = 0.05,
    as_json: JsonFlag = False,
) -> None:
    """Compare the arms' orders and revenue, from exports of the orders since the start."""
    opened = open_model(model)
    with showing_progress() as progress:
        found = api.report_experiment(opened, orders, reading, since=since, lift=lift, progress=progress)
    for notice in found.notices:
        say(notice)
    if as_json:
        print_json(found)
        return
    print(textwrap.fill(found.headline, 100))
    print(f"\nPer customer, from {found.since} to {found.until}, with the range that chance allows:")
    for name, arm in found.arms.items():
        print(f"  {name}: {arm.customers:,} customers, of whom {arm.buyers:,} ordered")
        for measure, each in arm.per_customer.items():
            print(f"    {measure:8}{each.value:10,.3f}  ({each.low:,.3f} to {each.high:,.3f})")
    print("\nDifferences per customer:")
    for difference in found.differences:
        label = f"{difference.arm} - {difference.against}, {difference.measure}"
        each = difference.per_customer
        print(f"  {label:32}{each.value:+10,.3f}  ({each.low:+,.3f} to {each.high:+,.3f})")
