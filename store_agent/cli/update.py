"""`store-agent update` and `rollback`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import store_agent as api
from shared.cli.console import JsonFlag, OptionalState, expands_options, print_json, say, showing_progress
from store_agent.cli.train import AllowShrink, print_skipped
from store_agent.orders.options import OrderOptions
from store_agent.searching.options import SearchSetup

if TYPE_CHECKING:
    from store_agent.updating import Change

commands = typer.Typer()

LiveModel = Annotated[Path, typer.Option(metavar="FILE", help="The model file to change.")]


@commands.command()
@expands_options
def update(
    model: LiveModel,
    reading: OrderOptions,
    search: SearchSetup,
    orders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[ORDERS]...", help="New orders, which may overlap those in the model."),
    ] = None,
    state: OptionalState = None,
    allow_shrink: AllowShrink = False,
    as_json: JsonFlag = False,
) -> None:
    """Take new stock, prices, products and orders into a model, with no collator."""
    if not (orders or reading.catalog or search != SearchSetup()):
        raise typer.BadParameter("Give new orders, --catalog, --language or --search-log.")
    with showing_progress() as progress:
        done = api.update(
            model,
            orders or None,
            reading,
            search=search,
            state=state,
            allow_shrink=allow_shrink,
            progress=progress,
        )
    _show("Updated", done, as_json)


@commands.command()
def rollback(model: LiveModel, state: OptionalState = None, as_json: JsonFlag = False) -> None:
    """Put back the model that the last `train` or `update` replaced."""
    with showing_progress() as progress:
        done = api.rollback(model, state=state, progress=progress)
    _show("Rolled back", done, as_json)


def _show(verb: str, done: Change, as_json: bool) -> None:
    for notice in done.notices:
        say(notice)
    if as_json:
        print_json(done)
        return
    after, before = vars(done.after), vars(done.before or done.after)
    counts = [
        f"{after[name]:,} {name.replace('_', ' ')}"
        + (f" ({after[name] - before[name]:+,})" if after[name] != before[name] else "")
        for name in ("customers", "purchases", "available_items")
    ]
    print(f"{verb} {done.model} to model {done.name}: {', '.join(counts)}.")
    print_skipped(done.skipped)
