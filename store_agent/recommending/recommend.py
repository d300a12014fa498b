"""The lists of a shop's pages."""

from collections.abc import Iterable

from store_agent.model.contents import Model
from store_agent.ranking.scorer import Query
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import Ranking, check_page, describe
from store_agent.recommending.filtering import allowed_items, find_customer, find_items, require_item
from store_agent.recommending.options import NO_FILTERS, Filters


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
    row, name = find_customer(model, customer)
    chosen, unknown = find_items(model, basket)
    query = scorer_of(model).visitor(row, chosen, None if referrer is None else model.find_referrer(referrer))
    return _page(model, query, n, offset, filters, filters.repeats, name, unknown)


def similar_items(
    model: Model, item: str, n: int = 10, *, offset: int = 0, filters: Filters = NO_FILTERS
) -> Ranking:
    """List the items most like a given one. An item of which nothing is known gets popular items."""
    return _page(model, scorer_of(model).similar(require_item(model, item)), n, offset, filters)


def _page(
    model: Model,
    query: Query,
    n: int,
    offset: int,
    filters: Filters,
    repeats: bool = False,
    customer: str | None = None,
    unknown: Iterable[str] = (),
) -> Ranking:
    check_page(n, offset)
    end = offset + n
    items, scores = query.top(end + 1, allowed_items(model, filters), repeats)
    shown = describe(model, items[offset:end], scores[offset:end])
    return Ranking(shown, query.basis, customer, list(unknown), end if len(items) > end else None)
