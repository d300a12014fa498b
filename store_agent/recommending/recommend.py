"""Recommendations for one visitor."""

from collections.abc import Iterable

from store_agent.model.contents import POPULAR_ROW, Model
from store_agent.recommending.answers import Ranking, check_page, turn_page
from store_agent.recommending.naming import NO_ITEMS, allowed_items
from store_agent.recommending.options import NO_FILTERS, Filters
from store_agent.recommending.visitors import identify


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
    """The best `n` items after the first `offset`, or as many as there are.

    `basket` holds items chosen since training, by a known customer or a new one. `referrer` is the
    URL, host or campaign that an otherwise unknown visitor came from. With nothing to go on, the
    items are the popular ones, and the answer's `basis` says so.
    """
    check_page(n, offset)
    visitor = identify(model, customer, basket, referrer)
    ranker, row = (model.popular, POPULAR_ROW) if visitor.row is None else (model.ranker, visitor.row)
    owned = NO_ITEMS if filters.repeats else visitor.owned
    found = ranker.top(row, offset + n + 1, owned, allowed_items(model, filters))
    items, next_offset = turn_page(model, found, n, offset)
    return Ranking(items, visitor.basis, visitor.customer, visitor.unknown_items, next_offset)
