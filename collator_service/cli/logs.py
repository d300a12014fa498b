"""`collator ingest` and `collator link`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

import collator_service as api
from collator_service.logs.options import LinkOptions, LogOptions
from shared.cli.console import JsonFlag, StateOption, expands_options, print_json, showing_progress

commands = typer.Typer()

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders.")]


@commands.command()
@expands_options
def ingest(state: StateOption, files: Files, options: LogOptions, as_json: JsonFlag = False) -> None:
    """Read browsing and search logs into the collator's store."""
    with showing_progress() as progress:
        report = api.Collator(state).ingest(files, options, progress=progress)
    if as_json:
        print_json(report)
    else:
        print("\n".join(report.lines()))


@commands.command()
@expands_options
def link(state: StateOption, files: Files, options: LinkOptions, as_json: JsonFlag = False) -> None:
    """Read a table from your person IDs to the e-mail addresses and phones that stores know."""
    with showing_progress() as progress:
        report = api.Collator(state).link(files, options, progress=progress)
    if as_json:
        print_json({**dataclasses.asdict(report), "forgotten": len(report.forgotten.people)})
    else:
        print("\n".join(report.lines()))
