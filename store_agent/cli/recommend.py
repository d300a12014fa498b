"""The commands that ask a model one question."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import store_agent as api
from shared.cli.console import JsonFlag, expands_options, print_json, say
from store_agent.cli.asking import (
    CountOption,
    CustomerOption,
    ModelOption,
    OffsetOption,
    SessionOption,
    ids_in,
    lists_items,
    open_model,
    print_row,
    show,
)
from store_agent.recommending.options import SearchOptions

if TYPE_CHECKING:
    from store_agent.model.contents import Model
    from store_agent.recommending.answers import Ranking

commands = typer.Typer()

Item = Annotated[str, typer.Argument(metavar="ITEM", help="The store's ID of an item.")]
Cart = Annotated[list[str], typer.Argument(metavar="ITEM...", help="The items in the cart.")]
Results = Annotated[list[str] | None, typer.Argument(metavar="ITEM...", help="In the engine's order.")]
BasketOption = Annotated[
    list[str] | None, typer.Option(metavar="ITEM", help="An item chosen since training. Repeat for several.")
]


@commands.command()
@lists_items
def recommend(
    model: Model,
    customer: Annotated[str | None, typer.Argument(metavar="CUSTOMER", help="The store's own ID.")] = None,
    basket: BasketOption = None,
    referrer: Annotated[str | None, typer.Option(help="The URL, host or campaign of a visitor.")] = None,
    **page: Any,
) -> Ranking:
    """Recommend items to a customer, for a basket, or to an anonymous visitor."""
    return api.recommend(model, customer, basket=basket or (), referrer=referrer, **page)


@commands.command()
@lists_items
def similar(model: Model, item: Item, **page: Any) -> Ranking:
    """List the items most like a given one."""
    return api.similar_items(model, item, **page)


@commands.command()
@lists_items
def together(model: Model, items: Cart, customer: CustomerOption = None, **page: Any) -> Ranking:
    """List what goes with the items of a cart."""
    return api.bought_together(model, items, customer=customer, **page)


@commands.command()
@lists_items
def again(
    model: Model,
    customer: Annotated[str, typer.Argument(metavar="CUSTOMER", help="The store's own ID.")],
    **page: Any,
) -> Ranking:
    """List a customer's own purchases, from the likeliest to be bought again."""
    return api.buy_again(model, customer, **page)


@commands.command()
@lists_items
def trending(model: Model, **page: Any) -> Ranking:
    """List the items whose share of sales has risen most."""
    return api.trending(model, **page)


@commands.command()
@lists_items
def new(model: Model, **page: Any) -> Ranking:
    """List the newest items."""
    return api.new_items(model, **page)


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
    answer = api.audience(loaded, item, n, offset=offset, repeats=repeats)
    if as_json:
        print_json(answer)
    else:
        for prospect in answer.customers:
            print_row(prospect.customer, f"{prospect.score:.4f}")


@commands.command()
def why(
    model: ModelOption,
    item: Item,
    customer: CustomerOption = None,
    n: CountOption = 3,
    basket: BasketOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List the customer's purchases that add most to an item's score."""
    loaded = open_model(model)
    answer = api.explain(loaded, customer, item, n, basket=basket or ())
    say(f"The score is {answer.score:.4f}, of which purchases give {answer.from_purchases:.4f}.")
    if answer.terms:
        say(f"Nobody has bought it. Its words match what the customer buys: {', '.join(answer.terms)}.")
    show(answer, answer.because, as_json, customer)


@commands.command()
@expands_options
def rerank(
    model: ModelOption,
    results: Results = None,
    *,
    results_file: Annotated[Path | None, typer.Option(help="More results, one ID a line.")] = None,
    customer: CustomerOption = None,
    session: SessionOption = None,
    clicked: Annotated[list[str] | None, typer.Option(help="A result that was clicked.")] = None,
    rejected: Annotated[list[str] | None, typer.Option(help="A result that was rejected.")] = None,
    chosen: Annotated[list[str] | None, typer.Option(help="An item picked in an earlier search.")] = None,
    options: SearchOptions,
    as_json: JsonFlag = False,
) -> None:
    """Reorder the results of the shop's search engine for one visitor."""
    loaded = open_model(model)
    answer = api.rerank(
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
