"""Turns a query's scores into what a shopper sees: filtered, boosted, varied, pinned, and cut into pages.

Each step gives a list that begins with every shorter one, so pages neither repeat nor skip an item.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from shared.arrays import Factors, Flags, Integers
from store_agent.model.contents import Model
from store_agent.ranking.queries import NO_ITEMS, Query
from store_agent.recommending.answers import Ranking, check_page, describe
from store_agent.recommending.filtering import Selection, Visitor, select, without
from store_agent.recommending.options import Filters
from store_agent.recommending.variety import Top, varied


def page(
    visitor: Visitor,
    query: Query,
    n: int,
    offset: int,
    filters: Filters,
    *,
    hidden: Integers = NO_ITEMS,
    unknown: Iterable[str] = (),
) -> Ranking:
    """The `n` items after the first `offset`. The `hidden` items stay out whatever the filters say."""
    check_page(n, offset)
    model, end = visitor.model, offset + n
    items, scores = arrange(model, query, end + 1, select(model, filters), hidden)
    shown = describe(model, items[offset:end], scores[offset:end])
    next_offset = end if len(items) > end else None
    return Ranking(shown, query.basis, visitor.name, list(unknown), next_offset, model.name, visitor.arm)


def arrange(
    model: Model, query: Query, count: int, selection: Selection, hidden: Integers = NO_ITEMS
) -> tuple[Integers, Factors]:
    """The first `count` items of a list, and their scores."""
    filters, pinned = selection.filters, selection.pinned
    allowed = without(selection.allowed, hidden)
    top: Top = partial(query.top, repeats=filters.repeats)
    if selection.boosted:
        top = partial(_boosted, top, selection.boosted, filters.boost_factor)
    if filters.variety:
        top = partial(varied, top, model)
    if len(pinned):
        pinned = pinned[(allowed if filters.repeats else without(allowed, query.owned))[pinned]]
    if not len(pinned):
        return top(count, allowed)
    items, scores = top(count, without(allowed, pinned))
    in_order = np.sort(pinned)
    their_scores = query.scores(in_order)[in_order.searchsorted(pinned)]
    return np.append(pinned, items)[:count], np.append(their_scores, scores)[:count]


def _boosted(
    top: Top, boosted: set[int], factor: int, count: int, allowed: Flags
) -> tuple[Integers, Factors]:
    """Divide the rank of each boosted item by `factor`. Ranks mean the same on every list; scores do not."""
    items, scores = top(count * factor, allowed)
    ranks = [rank / factor if item in boosted else rank for rank, item in enumerate(items.tolist(), 1)]
    best = np.argsort(ranks, kind="stable")[:count]
    return items[best], scores[best]
