"""`store-agent join`, `leave`, `status`, `allowance`, `rotate-key` and `token`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import store_agent as api
from shared.cli.console import (
    IdArguments,
    JsonFlag,
    PhoneRegionOption,
    StateOption,
    print_json,
    say,
    showing_progress,
)
from shared.cli.id_lists import read_ids

if TYPE_CHECKING:
    from store_agent.agent import AgentStatus

commands = typer.Typer()

STANDINGS = {
    "active": "active",
    "revoked": "REVOKED. Ask the collator's operator for a new invite, or run `store-agent leave`",
    "expired": "the certificate has EXPIRED. Ask the collator's operator for a new invite",
    "left": "this store has left. `forget` and `train --alone` still work",
    "unknown": "not confirmed by the collator. `store-agent jobs` tries to reach it, and says what fails",
}


@commands.command()
def join(
    state: StateOption,
    invite: Annotated[Path, typer.Argument(metavar="INVITE_FILE")],
    accept_shared_salt: Annotated[
        bool,
        typer.Option("--accept-shared-salt", help="Agree that the collator could reverse guessable IDs."),
    ] = False,
) -> None:
    """Turn a collator's invite into a partnership."""
    with showing_progress() as progress:
        agent = api.Agent.join(state, invite, accept_shared_salt=accept_shared_salt, progress=progress)
    print("Joined.")
    show(agent.status())


@commands.command()
def leave(state: StateOption) -> None:
    """End the partnership. The models and the list of erased customers stay."""
    with showing_progress() as progress:
        obstacle = api.Agent(state).leave(progress=progress)
    if obstacle:
        print(
            "Left. This store will send the collator nothing more, but the collator has deleted nothing yet."
        )
        say(f"{obstacle} Run `store-agent leave` again later, or ask its operator to revoke this store.")
    else:
        print("Left. The collator holds nothing more for this store's key.")


@commands.command()
def status(
    state: StateOption,
    offline: Annotated[bool, typer.Option("--offline", help="Do not call the collator.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the partnership, whether the collator still serves it, and the allowance."""
    (print_json if as_json else show)(api.Agent(state).status(offline=offline))


@commands.command()
def allowance(
    state: StateOption,
    first: Annotated[int | None, typer.Option(help="Identifiers allowed from the start.")] = None,
    monthly: Annotated[int | None, typer.Option(help="Identifiers added each month.")] = None,
) -> None:
    """Set how many identifiers the collator may ask about."""
    agent = api.Agent(state)
    agent.set_allowance(first=first, monthly=monthly)
    show(agent.status())


@commands.command()
def rotate_key(state: StateOption) -> None:
    """Give every customer a new pseudonym."""
    api.Agent(state).rotate_key()
    print("Rotated. The next run matches everybody again, and earlier sl_id tokens no longer match.")
    say(
        "Customers whom the collator does not know count towards its cap again, so it may have to raise that."
    )


@commands.command()
def token(state: StateOption, customers: IdArguments, phone_region: PhoneRegionOption = None) -> None:
    """Print each customer's sl_id token, for the link join."""
    given = list(read_ids(customers).values())
    print("\n".join(api.Agent(state).link_tokens(given, phone_region=phone_region)))


def show(held: AgentStatus) -> None:
    """Print a status for people."""
    print(f"Collator: {held.collator}, which showed {held.identifiers_at_join:,} identifiers at joining")
    print(f"Partnership: {STANDINGS[held.standing]}")
    if held.standing != "left":
        _show_terms(held)
    print(f"Erased customers: {held.erased_customers:,}")
    print(f"Models: {', '.join(held.models) or 'none'}")


def _show_terms(held: AgentStatus) -> None:
    print(f"Terms: {held.release} release, {held.matching} matching")
    own = ", and your own customer IDs" if held.shared_ids else ""
    print(f"IDs that can match: e-mail addresses, phones and their hashes{own}")
    if balance := held.allowance:
        print(
            f"Allowance: {balance.first:,} plus {balance.monthly:,} a month; "
            f"{balance.spent:,} spent, {balance.left:,} left"
        )
        if balance.provisional:
            print("  The first matching sets it from the collator's size then, unless you have set it.")
    print(f"Certificate: expires {held.certificate_expires}, and renews itself")
