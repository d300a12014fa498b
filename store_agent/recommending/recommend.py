"""The lists of a shop's pages."""

from collections.abc import Iterable

import numpy as np

from store_agent.model.contents import Model
from store_agent.recommending.answers import Ranking
from store_agent.recommending.filtering import find_items, identify, require_item
from store_agent.recommending.options import NO_FILTERS, Filters
from store_agent.recommending.pages import page


def recommend(
    model: Model,
    customer: str | None = None,
    n: int = 10,
    *,
    offset: int = 0,
    basket: Iterable[str] = (),
    referrer: str | None = None,
    filters: Filters = NO_FILTERS,
) -> Ranking:
    """Recommend items to a customer, for a basket, or to an anonymous visitor.

    `basket` holds items chosen since training, by a known customer or a new one. `referrer` is the
    URL, host or campaign that an otherwise unknown visitor came from. With nothing to go on, the
    items are the popular ones, and the answer's `basis` says so.
    """
    visitor = identify(model, customer)
    chosen, unknown = find_items(model, basket)
    source = None if referrer is None else model.find_referrer(referrer)
    query = visitor.scorer.visitor(visitor.row, chosen, source)
    return page(visitor, query, n, offset, filters, unknown=unknown)


def similar_items(
    model: Model, item: str, n: int = 10, *, offset: int = 0, filters: Filters = NO_FILTERS
) -> Ranking:
    """List the items most like a given one. An item of which nothing is known gets popular items."""
    anyone, row = identify(model, None), require_item(model, item)
    return page(anyone, anyone.scorer.similar(row), n, offset, filters, hidden=np.array([row]))


def bought_together(
    model: Model,
    items: Iterable[str],
    n: int = 10,
    *,
    customer: str | None = None,
    offset: int = 0,
    filters: Filters = NO_FILTERS,
) -> Ranking:
    """List what goes with the items of a cart.

    The cart's own items are never listed, and the customer's earlier purchases only under `repeats`.
    """
    visitor = identify(model, customer)
    cart, unknown = find_items(model, items)
    hidden = cart if filters.repeats else np.append(cart, visitor.bought)
    query = visitor.scorer.together(cart, visitor.row)
    return page(visitor, query, n, offset, filters, hidden=hidden, unknown=unknown)


def buy_again(
    model: Model, customer: str | None, n: int = 10, *, offset: int = 0, filters: Filters = NO_FILTERS
) -> Ranking:
    """List a customer's own purchases, from the likeliest to be bought again. A stranger has none."""
    visitor = identify(model, customer)
    return page(visitor, visitor.scorer.again(visitor.row), n, offset, filters)


def trending(model: Model, n: int = 10, *, offset: int = 0, filters: Filters = NO_FILTERS) -> Ranking:
    """List the items whose share of sales has risen most. It is empty if orders have no times."""
    anyone = identify(model, None)
    return page(anyone, anyone.scorer.trending, n, offset, filters)


def new_items(model: Model, n: int = 10, *, offset: int = 0, filters: Filters = NO_FILTERS) -> Ranking:
    """List the items that were added to the catalog, or first sold, most recently."""
    anyone = identify(model, None)
    return page(anyone, anyone.scorer.newest, n, offset, filters)
