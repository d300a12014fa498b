"""`collator invite`, `amend` and `revoke`."""

from pathlib import Path
from typing import Annotated

import typer

import collator_service as api
from collator_service.partners.terms import Terms
from shared.console import StateOption, expands_options, say, showing_progress
from shared.modes import Matching, Release

commands = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="The store's name at this collator.")]


@commands.command()
@expands_options
def invite(
    state: StateOption,
    name: Name,
    out: Annotated[Path, typer.Option(metavar="FILE")],
    terms: Terms,
    again: Annotated[
        bool, typer.Option("--again", help="A new invite for a partner, on its present terms.")
    ] = False,
) -> None:
    """Write the one file that a store needs to join."""
    collator = api.Collator(state)
    terms = collator.invite(name, out, terms, again=again)
    print(f"Wrote {out}: {describe(terms)}.")
    print(f"It works once, within {collator.settings.invite_days} days. Send it over a private channel.")
    warn(terms)


@commands.command()
def amend(
    state: StateOption,
    name: Name,
    min_matched: int | None = None,
    max_matched: int | None = None,
    audit_limit: float | None = None,
    link_host: Annotated[
        list[str] | None, typer.Option(help="Replaces the hosts; '' turns the link join off.")
    ] = None,
) -> None:
    """Change a partner's minimum, cap, audit limit or link hosts."""
    hosts = None if link_host is None else tuple(filter(None, link_host))
    given = {
        "min_matched": min_matched,
        "max_matched": max_matched,
        "audit_limit": audit_limit,
        "link_host": hosts,
    }
    changes = {key: value for key, value in given.items() if value is not None}
    with showing_progress() as progress:
        terms = api.Collator(state).amend(name, progress=progress, **changes)
    print(f"{name}: {describe(terms)}.")
    warn(terms)


@commands.command()
def revoke(state: StateOption, name: Name) -> None:
    """Cut a store off at once, and delete what is held for it."""
    with showing_progress() as progress:
        api.Collator(state).revoke(name, progress=progress)
    print(f"Revoked {name}, and deleted its uploads, results and cached hashes.")


def describe(terms: Terms) -> str:
    parts = [
        f"{terms.release} release",
        f"{terms.matching} matching",
        f"{terms.min_matched:,} to {terms.max_matched:,} matched people",
        "shared IDs" if terms.shared_ids else "",
        "link join" if terms.link_host else "",
        "" if terms.audit_limit is None else f"audit limit {terms.audit_limit:g} points",
    ]
    return ", ".join(filter(None, parts))


def warn(terms: Terms) -> None:
    if terms.release == Release.EXACT:
        say(
            "Under the exact release this store can infer who visited what. "
            "Use it only with a store that you trust."
        )
    if terms.matching == Matching.SHARED_SALT:
        say(
            "With a shared salt you could reverse the store's guessable IDs, "
            "so it must join with --accept-shared-salt."
        )
    if terms.link_host and terms.release == Release.COHORT:
        say(
            "The link join stands outside the cohort promise: "
            "whether someone matches then depends on their browsing."
        )
