"""Items like a given one."""

import numpy as np

from store_agent.model.contents import POPULAR_ROW, Model
from store_agent.recommending.answers import Ranking, check_page, turn_page
from store_agent.recommending.naming import allowed_items, require_item
from store_agent.recommending.options import NO_FILTERS, Filters


def similar_items(
    model: Model, item: str, n: int = 10, *, offset: int = 0, filters: Filters = NO_FILTERS
) -> Ranking:
    """The items whose scores rise and fall with this one's, from customer to customer.

    A score here is that correlation. An item of which training learnt nothing gets popular items.
    """
    check_page(n, offset)
    number = require_item(model, item)
    direction = model.likeness.factors[number]
    learnt = direction.any()
    ranker, row = (model.likeness, direction) if learnt else (model.popular, POPULAR_ROW)
    found = ranker.top(row, offset + n + 1, np.array([number], np.int32), allowed_items(model, filters))
    items, next_offset = turn_page(model, found, n, offset)
    return Ranking(items, "item" if learnt else "popular", None, [], next_offset)
