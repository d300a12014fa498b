"""`store-agent search`."""

from typing import Annotated

import typer

from shared.cli.console import JsonFlag, expands_options, say
from store_agent.cli.asking import CountOption, FilterFlags, ModelOption, OffsetOption, open_model, show
from store_agent.cli.recommend import Customer

commands = typer.Typer()


@commands.command()
@expands_options
def search(
    model: ModelOption,
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="What the visitor typed.")],
    *,
    customer: Customer = None,
    n: CountOption = 10,
    offset: OffsetOption = 0,
    session: Annotated[list[str] | None, typer.Option(help="An item seen in this visit.")] = None,
    expand: Annotated[bool, typer.Option("--expand", help="Add terms from the customer's profile.")] = False,
    filters: FilterFlags,
    as_json: JsonFlag = False,
) -> None:
    """Find products by their title, category, description or ID, and order them for one visitor."""
    loaded = open_model(model)
    from store_agent.recommending.search import search

    answer = search(
        loaded,
        " ".join(query),
        n,
        customer=customer,
        offset=offset,
        session=session or (),
        expand=expand,
        filters=filters.read(loaded),
    )
    for label, texts in (
        ("Searched for", answer.terms),
        ("Added", answer.added_terms),
        ("Related", answer.related),
    ):
        if texts:
            say(f"{label}: {', '.join(map(repr, texts))}.")
    if not (len(loaded.title_bytes) or answer.items):
        say("The model has no titles to search. Give `train` or `update` a --catalog.")
    show(answer, answer.items, as_json, customer)
