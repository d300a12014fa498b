"""Explains an item's score."""

from collections.abc import Iterable

import numpy as np

from store_agent.model.contents import Model
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import Explanation, check_page, describe
from store_agent.recommending.filtering import find_customer, find_items, require_item


def explain(
    model: Model, customer: str | None, item: str, n: int = 3, *, basket: Iterable[str] = ()
) -> Explanation:
    """List up to `n` of the customer's purchases and basket items that add most to an item's score."""
    check_page(n)
    target = require_item(model, item)
    row, name = find_customer(model, customer)
    chosen, unknown = find_items(model, basket)
    scorer = scorer_of(model)
    query, added = scorer.visitor(row, chosen), scorer.contributions(row, chosen, target)
    best = np.argsort(-added, kind="stable")[: min(n, int(np.count_nonzero(added > 0)))]
    because = describe(model, query.owned[best], added[best])
    score = query.scores(np.array([target])).item()
    return Explanation(
        model.item_ids.item(target), score, float(added.sum()), because, query.basis, name, unknown
    )
