"""`store-agent predict-ratings`."""

from typing import Annotated

import typer

import store_agent as api
from shared.cli.console import JsonFlag, print_json, say
from store_agent.cli.asking import ModelOption, open_model

commands = typer.Typer()


@commands.command()
def predict_ratings(
    model: ModelOption,
    customer: Annotated[str, typer.Argument(metavar="CUSTOMER")],
    items: Annotated[list[str], typer.Argument(metavar="ITEM...")],
    as_json: JsonFlag = False,
) -> None:
    """Predict the rating that a customer would give each item."""
    opened = open_model(model)
    ratings = api.predict_ratings(opened, [customer] * len(items), items).round(3).tolist()
    if opened.find_customer(customer) is None:
        say("The model does not know this customer, and takes them for an average one.")
    if unknown := sum(opened.find_item(item) is None for item in items):
        say(f"The model lacks {unknown} of the given items, and takes them for average ones.")
    pairs = zip(items, ratings, strict=True)
    if as_json:
        print_json({"ratings": [{"item": item, "rating": rating} for item, rating in pairs]})
    else:
        print("\n".join(f"{item}\t{rating:.2f}" for item, rating in pairs))
