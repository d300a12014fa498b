"""The row that stands for a visitor, from whatever is known of them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shared.arrays import Floats, Integers
from store_agent.model.contents import Model
from store_agent.recommending.answers import Basis
from store_agent.recommending.filtering import NO_ITEMS, find_items


@dataclass(slots=True)
class Visitor:
    basis: Basis
    row: Floats | None
    """None if nothing is known."""
    owned: Integers
    """Purchases and basket, sorted."""
    customer: str | None
    unknown_items: list[str]


def identify(
    model: Model, customer: str | None, basket: Iterable[str] = (), referrer: str | None = None
) -> Visitor:
    """The first that is known of: the customer, updated by the basket; the basket; the referrer."""
    added, unknown = find_items(model, basket)
    number = None if customer is None else model.find_customer(customer)
    name, bought = None, NO_ITEMS
    if number is not None:
        name, bought = model.customer_ids.item(number), model.purchases_of(number)
    owned = np.union1d(bought, added) if len(added) else bought

    # Plain ALS leaves a row of zeros for someone it knew nothing about.
    if number is not None and np.count_nonzero(trained := model.customer_factors[number]):
        if len(owned) == len(bought):
            return Visitor("customer", trained, owned, name, unknown)
        # Only the part that purchases explain is replaced, so what browsing gave stays.
        updated = trained + model.folding.row(owned) - model.folding.row(bought)
        return Visitor("customer", updated, owned, name, unknown)
    if len(added):
        return Visitor("basket", model.folding.row(owned), owned, name, unknown)
    row = None if referrer is None else model.referrer_row(referrer)
    return Visitor("popular" if row is None else "referrer", row, owned, name, unknown)
