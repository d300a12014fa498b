"""`store-agent predict-ratings`."""

from typing import Annotated

import typer

from shared.cli.console import JsonFlag, print_json, say
from store_agent.cli.asking import ModelOption, open_model, print_row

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
    from store_agent.ratings.predicting import rate_items

    answer = rate_items(opened, customer, items)
    if opened.find_customer(customer) is None:
        say("The model does not know this customer, and takes them for an average one.")
    if unknown := sum(opened.find_item(item) is None for item in items):
        say(f"The model lacks {unknown} of the given items, and takes them for average ones.")
    if as_json:
        print_json(answer)
    else:
        for rated in answer.ratings:
            print_row(rated.item, f"{rated.rating:.2f}")
