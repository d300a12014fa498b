"""`collator forget`, `export`, `purge` and `journal`."""

import json
from typing import Annotated

import typer

import collator_service as api
from shared.cli.console import (
    IdArguments,
    JsonFlag,
    PhoneRegionOption,
    StateOption,
    print_json,
    showing_progress,
)
from shared.cli.id_lists import read_ids
from shared.errors import InputError

commands = typer.Typer()


@commands.command()
def forget(state: StateOption, ids: IdArguments, phone_region: PhoneRegionOption = None) -> None:
    """Erase people from the logs, caches and draws, and keep them out of every later ingest."""
    given, unit = read_ids(ids), "Line" if ids == ["-"] else "ID number"
    with showing_progress() as progress:
        forgotten = api.Collator(state).erase(given, phone_region=phone_region, progress=progress)
    print(f"People erased: {len(forgotten.people):,}. IDs blocked from later logs: {len(given):,}.")
    for line in forgotten.erased_before:
        print(f"{unit} {line}: blocked already.")
    for line in forgotten.not_found:
        print(f"{unit} {line}: not found, so nobody was erased for it.")
    if forgotten.not_found:
        print("Check the spelling of these IDs, and write phones with their + code.")


@commands.command()
def export(
    state: StateOption,
    id: Annotated[str, typer.Argument(metavar="ID", help="Or - to read it from stdin.")],
    phone_region: PhoneRegionOption = None,
) -> None:
    """Print all that is held about one person, as JSON."""
    person, *others = read_ids([id]).values()
    if others:
        raise InputError("An export is for one person. Give one ID.")
    print_json(api.Collator(state).export(person, phone_region=phone_region))


@commands.command()
def purge(state: StateOption) -> None:
    """Delete the stored rows that are sensitive, denied, or older than today's retention_days."""
    with showing_progress() as progress:
        purged = api.Collator(state).apply_settings(progress=progress)
    print(f"Rows deleted: {purged.rows:,}.")
    if purged.withdrawn:
        print(
            f"Edition {purged.withdrawn} may have been built from these rows, so it is withdrawn. "
            "Run `collator refresh` to let stores train under `cohort` again."
        )


@commands.command()
def journal(state: StateOption, as_json: JsonFlag = False) -> None:
    """Show the log of erasures, purges, exports, amendments and revocations."""
    entries = api.Collator(state).journal()
    if as_json:
        print_json(entries)
    else:
        print("\n".join(_describe(**entry) for entry in entries) or "The journal is empty.")


def _describe(time: str, action: str, **facts: object) -> str:
    return " ".join([time, action, *(f"{name}={json.dumps(fact)}" for name, fact in facts.items())])
