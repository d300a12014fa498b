"""What the features return. The command line and HTTP print these as JSON, field for field."""

from dataclasses import dataclass
from typing import Literal

from shared.arrays import Floats, Integers
from shared.errors import InputError
from store_agent.model.contents import Model

Basis = Literal["customer", "basket", "referrer", "popular", "item", "session", "engine"]


@dataclass(slots=True)
class Scored:
    """An item, under the store's own ID. The title and link are empty if the catalog has none."""

    item: str
    score: float
    title: str = ""
    link: str = ""


@dataclass(slots=True)
class Ranking:
    """Items, best first.

    `basis` names what they were ranked by: it is `popular`, or for a search `engine`, if nothing is
    known of the visitor. `customer` is the store's spelling of the ID, or null if it is unknown.
    `unknown_items` are given items that the model lacks. `next_offset` is null on the last page.
    """

    items: list[Scored]
    basis: Basis
    customer: str | None
    unknown_items: list[str]
    next_offset: int | None


@dataclass(slots=True)
class Explanation:
    """The purchases that add most to an item's score, each with what it adds.

    `from_purchases` is the sum over all purchases. The rest of `score` comes from popularity, and from
    whatever else training knew of the customer.
    """

    item: str
    score: float
    from_purchases: float
    because: list[Scored]
    basis: Basis
    customer: str | None
    unknown_items: list[str]


class UnknownItemError(InputError):
    """The item that a question is about is not in the model."""

    def __init__(self) -> None:
        super().__init__("The model does not have this item. Check its ID, or train on orders that have it.")


def describe(model: Model, items: Integers, scores: Floats) -> list[Scored]:
    """Give each item row its ID, its score and what the catalog says."""
    ids, titles, links = model.item_ids, model.titles, model.links
    return [
        Scored(ids.item(item), score, titles[item], links[item])
        for item, score in zip(items.tolist(), scores.tolist(), strict=True)
    ]


def check_page(n: int, offset: int = 0) -> None:
    """Refuse a page that cannot exist."""
    if n < 1 or offset < 0:
        raise InputError("n must be 1 or more, and the offset 0 or more.")
