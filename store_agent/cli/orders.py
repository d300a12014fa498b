"""`store-agent inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from shared.cli.console import JsonFlag, expands_options, print_json, showing_progress
from store_agent.orders.options import OrderOptions

commands = typer.Typer()

OrdersArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="ORDERS...", help="Exports of the store's orders: files or folders, which may overlap."
    ),
]


@commands.command()
@expands_options
def inspect(orders: OrdersArgument, options: OrderOptions, as_json: JsonFlag = False) -> None:
    """Show what order exports hold, and which rows are skipped and why."""
    from store_agent.orders import inspection

    with showing_progress() as progress:
        found = inspection.inspect(orders, options, progress=progress)
    if as_json:
        print_json(found)
    else:
        print("\n".join(found.lines()))
