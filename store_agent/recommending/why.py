"""Explains an item's score."""

from collections.abc import Iterable

import numpy as np

from shared.arrays import Flags
from store_agent.model.contents import Model
from store_agent.recommending.answers import Explanation, check_page, describe
from store_agent.recommending.filtering import find_items, identify, require_item
from store_agent.searching.index import index_of
from store_agent.searching.profiles import shared_words


def explain(
    model: Model, customer: str | None, item: str, n: int = 3, *, basket: Iterable[str] = ()
) -> Explanation:
    """List up to `n` of the customer's purchases and basket items that add most to an item's score."""
    check_page(n)
    target = require_item(model, item)
    visitor = identify(model, customer)
    chosen, unknown = find_items(model, basket)
    query = visitor.scorer.visitor(visitor.row, chosen)
    added = visitor.scorer.contributions(visitor.row, chosen, target)
    best = np.argsort(-added, kind="stable")[: min(n, int(np.count_nonzero(added > 0)))]
    return Explanation(
        item=model.item_ids.item(target),
        score=query.scores(np.array([target])).item(),
        from_purchases=float(added.sum()),
        because=describe(model, query.owned[best], added[best]),
        basis=query.basis,
        customer=visitor.name,
        unknown_items=unknown,
        terms=[] if model.derived(_sold)[target] else shared_words(index_of(model), query.owned, target, n),
        model=model.name,
        arm=visitor.arm,
    )


def _sold(model: Model) -> Flags:
    return np.bincount(model.line_items, minlength=len(model.item_ids)) > 0
