"""`store-agent search`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import store_agent as api
from shared.cli.console import say
from store_agent.cli.asking import CustomerOption, SessionOption, lists_items

if TYPE_CHECKING:
    from store_agent.model.contents import Model
    from store_agent.recommending.answers import Ranking

commands = typer.Typer()


@commands.command()
@lists_items
def search(
    model: Model,
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="What the visitor typed.")],
    customer: CustomerOption = None,
    session: SessionOption = None,
    expand: Annotated[bool, typer.Option("--expand", help="Add terms from the customer's profile.")] = False,
    **page: Any,
) -> Ranking:
    """Find products by their title, category, description or ID, and order them for one visitor.

    Bought items are always found, and a query asks for one kind, so --repeats and --variety change nothing.
    """
    found = api.search(
        model, " ".join(query), customer=customer, session=session or (), expand=expand, **page
    )
    labelled = {"Searched for": found.terms, "Added": found.added_terms, "Related": found.related}
    for label, texts in labelled.items():
        if texts:
            say(f"{label}: {', '.join(map(repr, texts))}.")
    if not (len(model.title_bytes) or found.items):
        say("The model has no titles to search. Give `train` or `update` a --catalog.")
    return found
