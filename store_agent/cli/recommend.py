"""The commands that ask a model one question."""

from pathlib import Path
from typing import Annotated

import typer

from shared.console import JsonFlag, expands_options, say
from store_agent.cli.asking import (
    BasketOption,
    CountOption,
    FilterFlags,
    ModelOption,
    OffsetOption,
    ids_in,
    open_model,
    show,
)
from store_agent.recommending.options import SearchOptions

commands = typer.Typer()

Item = Annotated[str, typer.Argument(metavar="ITEM", help="The store's ID of an item.")]
Customer = Annotated[str | None, typer.Option(metavar="ID", help="The store's ID of a customer.")]


@commands.command()
@expands_options
def recommend(
    model: ModelOption,
    customer: Annotated[str | None, typer.Argument(metavar="CUSTOMER", help="The store's own ID.")] = None,
    *,
    n: CountOption = 10,
    offset: OffsetOption = 0,
    basket: BasketOption = None,
    referrer: Annotated[str | None, typer.Option(help="The URL, host or campaign of a visitor.")] = None,
    filters: FilterFlags,
    as_json: JsonFlag = False,
) -> None:
    """Recommend items to a customer, for a basket, or to an anonymous visitor."""
    loaded = open_model(model)
    from store_agent.recommending.recommend import recommend

    answer = recommend(
        loaded,
        customer,
        n,
        offset=offset,
        basket=basket or (),
        referrer=referrer,
        filters=filters.read(loaded),
    )
    show(answer, answer.items, as_json, customer)


@commands.command()
@expands_options
def similar(
    model: ModelOption,
    item: Item,
    *,
    n: CountOption = 10,
    offset: OffsetOption = 0,
    filters: FilterFlags,
    as_json: JsonFlag = False,
) -> None:
    """List the items most like a given one."""
    loaded = open_model(model)
    from store_agent.recommending.recommend import similar_items

    answer = similar_items(loaded, item, n, offset=offset, filters=filters.read(loaded))
    show(answer, answer.items, as_json)


@commands.command()
def why(
    model: ModelOption,
    item: Item,
    customer: Customer = None,
    n: CountOption = 3,
    basket: BasketOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List the customer's purchases that add most to an item's score."""
    loaded = open_model(model)
    from store_agent.recommending.why import explain

    answer = explain(loaded, customer, item, n, basket=basket or ())
    say(f"The score is {answer.score:.4f}, of which purchases give {answer.from_purchases:.4f}.")
    show(answer, answer.because, as_json, customer)


@commands.command()
@expands_options
def rerank(
    model: ModelOption,
    results: Annotated[
        list[str] | None, typer.Argument(metavar="ITEM...", help="In the engine's order.")
    ] = None,
    *,
    results_file: Annotated[Path | None, typer.Option(help="More results, one ID a line.")] = None,
    customer: Customer = None,
    session: Annotated[list[str] | None, typer.Option(help="An item seen in this visit.")] = None,
    clicked: Annotated[list[str] | None, typer.Option(help="A result that was clicked.")] = None,
    rejected: Annotated[list[str] | None, typer.Option(help="A result that was rejected.")] = None,
    chosen: Annotated[list[str] | None, typer.Option(help="An item picked in an earlier search.")] = None,
    options: SearchOptions,
    as_json: JsonFlag = False,
) -> None:
    """Reorder the results of the shop's search engine for one visitor."""
    loaded = open_model(model)
    from store_agent.recommending.rerank import rerank

    answer = rerank(
        loaded,
        [*(results or ()), *ids_in(results_file)],
        customer,
        session=session or (),
        clicked=clicked or (),
        rejected=rejected or (),
        chosen=chosen or (),
        options=options,
    )
    show(answer, answer.items, as_json, customer)
