"""Taking people out of a model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from shared.identity import known_keys
from store_agent.model import ragged
from store_agent.model.contents import Model, find


def erase_customers(model: Model, raw_ids: Iterable[str]) -> Model:
    """A copy without these customers' IDs, rows and purchases. An unknown ID changes nothing.

    Item rows keep what they learnt from them until the next training.
    """
    region = model.phone_region.item() or None
    keys = (
        key
        for raw in ([raw_ids] if isinstance(raw_ids, str) else raw_ids)
        for key in known_keys(str(raw), region)
    )
    found = (find(model.customer_keys, key) for key in keys)
    kept = np.delete(np.arange(len(model.customer_ids)), [row for row in found if row is not None])
    starts, purchases = ragged.take(model.purchase_starts, kept)
    guests = len(model.customer_ids)
    line_starts, lines = ragged.take(model.line_starts, np.append(kept, guests))
    ranker = model.ranker and replace(
        model.ranker,
        customer_vectors=model.ranker.customer_vectors[kept],
        purchase_pulls=model.ranker.purchase_pulls[purchases],
        purchase_carts=model.ranker.purchase_carts[purchases],
        purchase_repeats=model.ranker.purchase_repeats[purchases],
    )
    return replace(
        model,
        customer_ids=model.customer_ids[kept],
        customer_keys=model.customer_keys[kept],
        customer_factors=model.customer_factors[kept],
        purchase_starts=starts,
        purchase_items=model.purchase_items[purchases],
        purchase_times=model.purchase_times[purchases],
        purchase_ratings=model.purchase_ratings[purchases],
        line_starts=line_starts,
        line_items=model.line_items[lines],
        line_times=model.line_times[lines],
        line_orders=model.line_orders[lines],
        ranker=ranker,
        extras={
            name: rows[kept] if name.startswith("customer_") else rows for name, rows in model.extras.items()
        },
    )
