"""Taking people out of a model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from store_agent.model import ragged
from store_agent.model.contents import Model


def erase_customers(model: Model, raw_ids: Iterable[str]) -> Model:
    """A copy without these customers' IDs, rows and purchases. An unknown ID changes nothing.

    Item rows keep what they learnt from them until the next training.
    """
    found = map(model.find_customer, [raw_ids] if isinstance(raw_ids, str) else raw_ids)
    kept = np.delete(np.arange(len(model.customer_ids)), [row for row in found if row is not None])
    starts, purchases = ragged.take(model.purchase_starts, kept)
    return replace(
        model,
        customer_ids=model.customer_ids[kept],
        customer_keys=model.customer_keys[kept],
        customer_factors=model.customer_factors[kept],
        purchase_starts=starts,
        purchase_items=model.purchase_items[purchases],
        purchase_times=model.purchase_times[purchases],
    )
