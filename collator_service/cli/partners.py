"""`collator invite`, `amend` and `revoke`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import collator_service as api
from collator_service.partners.terms import Terms
from shared.cli.console import StateOption, expands_options, say, showing_progress
from shared.modes import Matching

if TYPE_CHECKING:
    from collator_service.partners.cap import Usage

commands = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="The store's name at this collator.")]


@commands.command()
@expands_options
def invite(
    state: StateOption,
    name: Name,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the invite.")],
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
    customers: Annotated[
        int | None, typer.Option(help="The store's number of customers, which sizes the cap on its IDs.")
    ] = None,
    audit_limit: float | None = None,
    allow_sites: bool | None = None,
    link_host: Annotated[
        list[str] | None, typer.Option(help="Replaces the hosts; '' turns the link join off.")
    ] = None,
) -> None:
    """Change a partner's minimum, caps, audit limit, consent to sites or link hosts.

    What is left out stays as it is. `collator invite --help` describes each option.
    """
    given = {
        "min_matched": min_matched,
        "max_matched": max_matched,
        "audit_limit": audit_limit,
        "link_host": link_host and tuple(filter(None, link_host)),
        "customers": customers,
        "allow_sites": allow_sites,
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
    """Put a store's terms in one line."""
    parts = [
        f"{terms.release} release",
        f"{terms.matching} matching",
        f"{terms.min_matched:,} to {terms.max_matched:,} matched people",
        f"{terms.customers:,} customers" if terms.customers else "",
        "rows for sites" if terms.allow_sites else "",
        "shared IDs" if terms.shared_ids else "",
        "link join" if terms.link_host else "",
        "" if terms.audit_limit is None else f"audit limit {terms.audit_limit:g} points",
    ]
    return ", ".join(filter(None, parts))


def describe_cap(name: str, usage: Usage) -> str:
    """Say how much of its cap a store has used, and what to do if that was not enough."""
    if usage.limit is None:
        return "Its first upload will set the cap on its IDs."
    used = f"It has uploaded {usage.counted:,} of the {usage.limit:,} distinct IDs that its cap allows."
    wanted = usage.counted + usage.turned_away
    if wanted <= usage.limit or not usage.turned_away:
        return used
    return (
        f"{used} Its latest upload had {usage.turned_away:,} more, which were left unmatched. "
        f"If they are real customers, run `collator amend {shlex.quote(name)} --customers {wanted}`."
    )


def warn(terms: Terms) -> None:
    """Say what the operator gives up with these terms."""
    if terms.rules.trains_on_rows:
        say("Under the exact release this store can infer who visited what. Use it only if you trust it.")
    elif terms.link_host:
        say("The link join stands outside the cohort promise: who matches then depends on their browsing.")
    if terms.matching == Matching.SHARED_SALT:
        say("You could reverse this store's guessable IDs, so it must join with --accept-shared-salt.")
