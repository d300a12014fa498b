"""`store-agent join`, `status`, `allowance`, `rotate-key`, `token` and `forget`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import store_agent as api
from shared.console import (
    IdArguments,
    JsonFlag,
    PhoneRegionOption,
    StateOption,
    print_json,
    read_ids,
    say,
    showing_progress,
)

if TYPE_CHECKING:
    from store_agent.agent import AgentStatus

commands = typer.Typer()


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
def status(state: StateOption, as_json: JsonFlag = False) -> None:
    """Show the partnership and the allowance, without calling the collator."""
    (print_json if as_json else show)(api.Agent(state).status())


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


@commands.command()
def token(state: StateOption, customers: IdArguments, phone_region: PhoneRegionOption = None) -> None:
    """Print each customer's sl_id token, for the link join."""
    print("\n".join(api.Agent(state).link_tokens(read_ids(customers), phone_region=phone_region)))


@commands.command()
def forget(
    state: StateOption,
    customers: IdArguments,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A copy to erase them from, besides all that `train` wrote."),
    ] = None,
    phone_region: PhoneRegionOption = None,
) -> None:
    """Erase customers from the models and the state, and keep them out of later uploads."""
    given = read_ids(customers)
    agent = api.Agent(state)
    erased = agent.forget(given, model, phone_region=phone_region)
    if not (model or agent.state.models()):
        say("No model is where `train` wrote it. If one was moved, run this again with --model FILE.")
    print(f"Erased from the model: {erased:,}. IDs kept out of later uploads: {len(given):,}.")


def show(held: "AgentStatus") -> None:
    print(f"Collator: {held.collator}, which showed {held.identifiers_at_join:,} identifiers at joining")
    print(f"Terms: {held.release} release, {held.matching} matching")
    own = ", and your own customer IDs" if held.shared_ids else ""
    print(f"IDs that can match: e-mail addresses, phones and their hashes{own}")
    if balance := held.allowance:
        print(
            f"Allowance: {balance.first:,} plus {balance.monthly:,} a month; "
            f"{balance.spent:,} spent, {balance.left:,} left"
        )
    print(f"Certificate: expires {held.certificate_expires}, and renews itself")
    print(f"Erased customers: {held.erased_customers:,}")
    print(f"Models: {', '.join(held.models) or 'none'}")
