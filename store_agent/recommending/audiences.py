"""Finds the customers for an item."""

from dataclasses import dataclass

import numpy as np

from store_agent.model.contents import Model
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import check_page
from store_agent.recommending.filtering import require_item


@dataclass(slots=True)
class Prospect:
    """A customer, under the store's own ID, and a score of how likely they are to buy the item."""

    customer: str
    score: float


@dataclass(slots=True)
class Audience:
    """Customers, the likeliest buyer of `item` first. `next_offset` is null on the last page."""

    item: str
    customers: list[Prospect]
    next_offset: int | None
    model: str


def audience(model: Model, item: str, n: int = 100, *, offset: int = 0, repeats: bool = False) -> Audience:
    """List the customers most likely to buy an item, which may be one that nobody has bought yet.

    Those who have bought it are listed only under `repeats`.
    """
    check_page(n, offset)
    row, end = require_item(model, item), offset + n
    scores = scorer_of(model).audience(row)
    rows = np.arange(len(scores))
    if not repeats:
        rows = np.delete(rows, scorer_of(model).buyers_of(np.flatnonzero(model.purchase_items == row)))
    if is_more := len(rows) > end:
        rows = rows[scores[rows] >= np.partition(scores[rows], -end)[-end]]
    rows = rows[np.argsort(-scores[rows], kind="stable")[offset:end]]
    listed = list(map(Prospect, model.customer_ids[rows].tolist(), scores[rows].tolist(), strict=True))
    return Audience(model.item_ids.item(row), listed, end if is_more else None, model.name)
