"""`collator forget`, `purge` and `refresh`."""

import typer

import collator_service as api
from shared.console import IdArguments, PhoneRegionOption, StateOption, showing_progress
from shared.id_lists import read_ids

commands = typer.Typer()


@commands.command()
def forget(state: StateOption, ids: IdArguments, phone_region: PhoneRegionOption = None) -> None:
    """Erase people from the logs, caches and draws, and keep them out of every later ingest."""
    given = list(read_ids(ids).values())
    with showing_progress() as progress:
        known = api.Collator(state).forget(given, phone_region=phone_region, progress=progress)
    print(f"People erased: {known:,}. IDs blocked from later logs: {len(given):,}.")


@commands.command()
def purge(state: StateOption) -> None:
    """Delete the stored rows that are on today's deny-list."""
    with showing_progress() as progress:
        deleted = api.Collator(state).purge(progress=progress)
    print(f"Rows deleted: {deleted:,}.")


@commands.command()
def refresh(state: StateOption) -> None:
    """Build a new edition: new cohorts, and a new draw for everybody."""
    collator = api.Collator(state)
    collator.refresh()
    status = collator.status()
    assert status.edition
    print(
        f"Built edition {status.edition.number}, of {status.edition.cohorts} cohorts. "
        f"Epsilon is now {status.epsilon}."
    )
