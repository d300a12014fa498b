"""What the features return. The command line and HTTP print these as JSON, field for field."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from shared.arrays import Floats, Integers
from shared.errors import InputError
from store_agent.model.contents import Model
from store_agent.ranking.queries import Basis as ScorerBasis

Basis = Literal[ScorerBasis, "session", "engine"]


@dataclass(slots=True)
class Scored:
    """An item, under the store's own ID. A text that the catalog lacks is empty, and a price null."""

    item: str
    score: float
    title: str = ""
    link: str = ""
    image: str = ""
    price: float | None = None


@dataclass(slots=True)
class Ranking:
    """Items, best first.

    `basis` names what they were ranked by: it is `popular`, or for a search `engine`, if nothing is
    known of the visitor. `customer` is the store's spelling of the ID, or null if it is unknown.
    `unknown_items` are given items that the model lacks. `next_offset` is null on the last page.
    `model` names the model that answered, and `arm` the customer's arm of a running experiment.
    """

    items: list[Scored]
    basis: Basis
    customer: str | None
    unknown_items: list[str]
    next_offset: int | None
    model: str
    arm: str | None


@dataclass(slots=True)
class Explanation:
    """The purchases that add most to an item's score, each with what it adds.

    `from_purchases` is the sum over all purchases. The rest of `score` comes from popularity, and from
    whatever else training knew of the customer. For a product that nobody has bought, `terms` are the
    words that it shares with what the customer buys.
    """

    item: str
    score: float
    from_purchases: float
    because: list[Scored]
    basis: Basis
    customer: str | None
    unknown_items: list[str]
    terms: list[str]
    model: str
    arm: str | None


class UnknownItemError(InputError):
    """The item that a question is about is not in the model."""

    def __init__(self) -> None:
        super().__init__("The model does not have this item. Check its ID, or add it with `update`.")


def describe(model: Model, items: Integers, scores: Floats) -> list[Scored]:
    """Give each item row its ID, its score and what the catalog says."""
    ids, details = model.item_ids, model.derived(item_details)
    pairs = zip(items.tolist(), scores.tolist(), strict=True)
    return [Scored(ids.item(item), score, *details(item)) for item, score in pairs]


def item_details(model: Model) -> Callable[[int], tuple[str, str, str, float | None]]:
    """Make the function that gives an item's title, link, image and price. Use it through `Model.derived`."""

    @lru_cache(maxsize=2**15)  # decoding them anew would take a tenth of a request's time
    def details(item: int) -> tuple[str, str, str, float | None]:
        price = price_of(model.item_prices.item(item))
        return model.titles[item], model.links[item], model.images[item], price

    return details


def price_of(stored: float) -> float | None:
    """A price as the catalog wrote it: 2.95, and not the 2.950000047 that float32 holds."""
    return None if math.isnan(stored) else float(f"{stored:.7g}")


def check_page(n: int, offset: int = 0) -> None:
    """Refuse a page that cannot exist."""
    if n < 1 or offset < 0:
        raise InputError("n must be 1 or more, and the offset 0 or more.")
