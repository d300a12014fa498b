"""`store-agent forget`."""

from pathlib import Path
from typing import Annotated

import typer

from shared.cli.console import IdArguments, OptionalState, PhoneRegionOption
from shared.cli.id_lists import read_ids

commands = typer.Typer()


@commands.command()
def forget(
    customers: IdArguments,
    state: OptionalState = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A model to erase them from, besides all that the state lists."),
    ] = None,
    gone: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A model file that no longer exists. It leaves the state's list."),
    ] = None,
    phone_region: PhoneRegionOption = None,
) -> None:
    """Erase customers from the models and the state, and keep them out of later models and uploads."""
    if not (state or model):
        raise typer.BadParameter("Give --state, or --model if the store has no state directory.")
    from store_agent import forget as forgetting

    given = list(read_ids(customers).values())
    erased = forgetting.forget(
        state, given, model, phone_region, gone=gone or (), on_change=lambda path: print(f"Changed {path}")
    )
    print(f"Erased from the model: {erased:,}. IDs kept out of later uploads: {len(given):,}.")
