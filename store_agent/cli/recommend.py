"""The commands that ask a model one question."""

from pathlib import Path
from typing import Annotated

import typer

from shared.cli.console import JsonFlag, expands_options, print_json, say
from store_agent.cli.asking import (
    BasketOption,
    CountOption,
    FilterFlags,
    ModelOption,
    OffsetOption,
    ids_in,
    open_model,
    print_row,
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
@expands_options
def together(
    model: ModelOption,
    items: Annotated[list[str], typer.Argument(metavar="ITEM...", help="The items in the cart.")],
    *,
    customer: Customer = None,
    n: CountOption = 10,
    offset: OffsetOption = 0,
    filters: FilterFlags,
    as_json: JsonFlag = False,
) -> None:
    """List what goes with the items of a cart."""
    loaded = open_model(model)
    from store_agent.recommending.recommend import bought_together

    answer = bought_together(loaded, items, n, customer=customer, offset=offset, filters=filters.read(loaded))
    show(answer, answer.items, as_json, customer)


@commands.command()
@expands_options
def again(
    model: ModelOption,
    customer: Annotated[str, typer.Argument(metavar="CUSTOMER", help="The store's own ID.")],
    *,
    n: CountOption = 10,
    offset: OffsetOption = 0,
    filters: FilterFlags,
    as_json: JsonFlag = False,
) -> None:
    """List a customer's own purchases, from the likeliest to be bought again."""
    loaded = open_model(model)
    from store_agent.recommending.recommend import buy_again

    answer = buy_again(loaded, customer, n, offset=offset, filters=filters.read(loaded))
    show(answer, answer.items, as_json, customer)


@commands.command()
@expands_options
def trending(
    model: ModelOption,
    *,
    n: CountOption = 10,
    offset: OffsetOption = 0,
    filters: FilterFlags,
    as_json: JsonFlag = False,
) -> None:
    """List the items whose share of sales has risen most."""
    loaded = open_model(model)
    from store_agent.recommending.recommend import trending

    answer = trending(loaded, n, offset=offset, filters=filters.read(loaded))
    show(answer, answer.items, as_json)


@commands.command()
@expands_options
def new(
    model: ModelOption,
    *,
    n: CountOption = 10,
    offset: OffsetOption = 0,
    filters: FilterFlags,
    as_json: JsonFlag = False,
) -> None:
    """List the newest items."""
    loaded = open_model(model)
    from store_agent.recommending.recommend import new_items

    answer = new_items(loaded, n, offset=offset, filters=filters.read(loaded))
    show(answer, answer.items, as_json)


@commands.command()
def audience(
    model: ModelOption,
    item: Item,
    n: Annotated[int, typer.Option("-n", min=1, help="How many customers.")] = 100,
    offset: OffsetOption = 0,
    repeats: Annotated[bool, typer.Option("--repeats", help="Also list those who have bought it.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the customers most likely to buy an item."""
    loaded = open_model(model)
    from store_agent.recommending.audiences import audience

    answer = audience(loaded, item, n, offset=offset, repeats=repeats)
    if as_json:
        print_json(answer)
    else:
        for prospect in answer.customers:
            print_row(prospect.customer, f"{prospect.score:.4f}")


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
    if answer.terms:
        say(f"Nobody has bought it. Its words match what the customer buys: {', '.join(answer.terms)}.")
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
