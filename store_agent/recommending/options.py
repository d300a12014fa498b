"""The settings that the Python API, the command line and HTTP share."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from shared.errors import InputError
from shared.options import option

MAX_BOOST_FACTOR = 100


def listed(texts: Iterable[str]) -> tuple[str, ...]:
    """A list, set, array or table's column as plain texts."""
    if isinstance(texts, str):
        raise InputError("A list of IDs was given as one text. Put it in a list.")
    return tuple(map(str, texts))


@dataclass(frozen=True)
class Filters:
    """Which items a list may show, and which it favours. An item must pass every filter, and be available."""

    repeats: bool = option(False, "Also show items that the customer has bought, or has in the basket.")
    allow: tuple[str, ...] | None = option(None, "Show only these items. An empty list allows none.")
    deny: tuple[str, ...] = option((), "Never show these items.")
    categories: tuple[str, ...] | None = option(None, "Show only these categories.", name="category")
    deny_categories: tuple[str, ...] = option((), "Never show these categories.", name="deny_category")
    min_price: float | None = option(None, "Show only items that cost this much or more.")
    max_price: float | None = option(None, "Show only items that cost this much or less.")
    pin: tuple[str, ...] = option((), "Put these items first, in this order, if they pass the filters.")
    boost: tuple[str, ...] = option((), "Move these items up.")
    boost_factor: int = option(5, "A boosted item's rank is divided by this.")
    variety: bool = option(True, "Keep one kind of product from filling a list.")

    def __post_init__(self) -> None:
        # An iterator would be spent by the first question, and then deny nothing.
        for name in ("allow", "deny", "categories", "deny_categories", "pin", "boost"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, listed(given))
        if not 1 <= self.boost_factor <= MAX_BOOST_FACTOR:
            raise InputError(f"The boost factor must be from 1 to {MAX_BOOST_FACTOR}.")


NO_FILTERS = Filters()


@dataclass(frozen=True)
class SearchOptions:
    """How a search is personalised. Each is a number from 0 to 1, apart from the half-life."""

    personal: float = option(0.7, "The profile's share of a score, against the search engine's order.")
    recency: float = option(0.5, "The session's share of the profile, against past purchases.")
    half_life_days: float = option(180.0, "The age at which a purchase counts half. 0 turns decay off.")
    promote: float = option(0.3, "How far to lift results that this customer bought or chose before.")
    diversity: float = option(0.0, "How far to hold back results that resemble those above them.")

    def __post_init__(self) -> None:
        for name in ("personal", "recency", "promote", "diversity"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"The setting '{name}' must be from 0 to 1.")
        if not self.half_life_days >= 0:
            raise InputError("The half-life must be 0 days or more.")


DEFAULT_SEARCH = SearchOptions()


class Side(StrEnum):
    """Whose vectors to export."""

    ITEMS = "items"
    CUSTOMERS = "customers"
