"""`store-agent export`: files for a mailing, a vector database or `implicit`."""

import re
from pathlib import Path
from typing import Annotated

import typer

import store_agent as api
from shared.cli.console import application, expands_options, say, showing_progress
from store_agent.cli.asking import CountOption, FilterFlags, ModelOption, ids_in
from store_agent.recommending.options import Side

commands = typer.Typer()
export = application("Write everyone's recommendations, or the factors, to a file.")
commands.add_typer(export, name="export")

Out = Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")]


@export.command()
@expands_options
def recommendations(
    model: ModelOption,
    out: Out,
    *,
    n: CountOption = 10,
    customers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only these customers, one ID a line.")
    ] = None,
    sent: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Leave out what this earlier export sent.")
    ] = None,
    wide: Annotated[bool, typer.Option("--wide", help="Write one row for each customer.")] = False,
    filters: FilterFlags,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Do not guard CSV cells against formulas.")
    ] = False,
) -> None:
    """Write the recommendations of every customer, or of a list of them, to a .csv or .parquet file."""
    loaded = api.load_model(model)
    wanted = filters.read(loaded)
    recipients = _read_recipients(loaded, customers) if customers else None
    with showing_progress() as progress:
        written = api.recommend_all(
            loaded,
            out,
            n,
            customers=recipients,
            sent=sent or (),
            wide=wide,
            filters=wanted,
            verbatim=verbatim,
            progress=progress,
        )
    say(f"Wrote {written.rows:,} rows to {out}.")
    if written.guarded_cells:
        say(
            f"{written.guarded_cells:,} cells begin with an added apostrophe, which keeps them text in a "
            "spreadsheet. For a file that only programs read, use --verbatim or Parquet."
        )


def _read_recipients(model: api.Model, path: Path) -> list[str]:
    ids = ids_in(path)
    if ids and not re.search(r"[@0-9]", ids[0]) and model.find_customer(ids[0]) is None:
        say(f"The first line of {path} is taken for a header.")
        del ids[0]
    if strangers := sum(model.find_customer(raw_id) is None for raw_id in ids):
        say(f"The model does not know {strangers:,} of the customers. They get what a stranger does.")
    return ids


@export.command()
def factors(
    model: ModelOption, out: Out, side: Annotated[Side, typer.Option(help="Whose vectors.")] = Side.ITEMS
) -> None:
    """Write IDs and vectors to a .parquet file, for a vector database."""
    say(f"Wrote {api.export_factors(api.load_model(model), out, side).rows:,} vectors to {out}.")


@export.command()
def implicit(model: ModelOption, out: Out) -> None:
    """Write a .npz file that the `implicit` library loads as an ALS model."""
    api.export_implicit(api.load_model(model), out)
    say(f"Wrote {out}.")
