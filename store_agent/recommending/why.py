"""Why an item scores as it does."""

from collections.abc import Iterable

import numpy as np

from store_agent.model.contents import Model
from store_agent.recommending.answers import Explanation, check_page, describe
from store_agent.recommending.naming import require_item
from store_agent.recommending.visitors import identify


def explain(
    model: Model, customer: str | None, item: str, n: int = 3, *, basket: Iterable[str] = ()
) -> Explanation:
    """Up to `n` of the customer's own purchases and basket items that add most to the item's score.

    Fold-in writes a row as a sum with one part for each purchase, so a score is such a sum too
    (as in Hu, Koren and Volinsky 2008, section 5).
    """
    check_page(n)
    number = require_item(model, item)
    visitor = identify(model, customer, basket)
    if visitor.row is None:
        score, added = model.popular.factors.item(number), np.zeros(0)
    else:
        target = model.item_factors[number].astype(np.float64)
        score = float(np.float32(target @ visitor.row))
        added = model.folding.parts(visitor.owned) @ target
    best = np.argsort(-added, kind="stable")[: min(n, int(np.count_nonzero(added > 0)))]
    return Explanation(
        model.item_ids.item(number),
        score,
        float(added.sum()),
        describe(model, visitor.owned[best], added[best]),
        visitor.basis,
        visitor.customer,
        visitor.unknown_items,
    )
