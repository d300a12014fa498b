"""Finds the rows that a caller's IDs name, and the items that pass the filters."""

from collections.abc import Iterable

import numpy as np

from shared.arrays import Flags, Integers
from shared.errors import InputError
from store_agent.model.categories import spell
from store_agent.model.contents import Model
from store_agent.ranking.scorer import NO_ITEMS
from store_agent.recommending.answers import UnknownItemError
from store_agent.recommending.options import Filters, listed


def find_customer(model: Model, raw_id: str | None) -> tuple[int | None, str | None]:
    """A customer's row and the store's spelling of their ID. Both are None for a stranger."""
    row = None if raw_id is None else model.find_customer(raw_id)
    return row, None if row is None else model.customer_ids.item(row)


def find_items(model: Model, raw_ids: Iterable[str]) -> tuple[Integers, list[str]]:
    """The sorted, distinct rows of the known items, and the IDs of the others."""
    found = {raw_id: model.find_item(raw_id) for raw_id in listed(raw_ids)}
    if not found:
        return NO_ITEMS, []
    known = sorted({item for item in found.values() if item is not None})
    return np.array(known, np.int32), [raw_id for raw_id, item in found.items() if item is None]


def require_item(model: Model, raw_id: str) -> int:
    """The row of the item that a question is about."""
    item = model.find_item(raw_id)
    if item is None:
        raise UnknownItemError
    return item


def allowed_items(model: Model, filters: Filters) -> Flags:
    """Which items are available and pass the filters."""
    allowed = model.item_available
    if filters.allow is not None:
        allowed = allowed & _among(model, find_items(model, filters.allow)[0])
    if filters.deny:
        # To hide one item too many is harmless; to show one whose ID lost its zeros on the way is not.
        known, unknown = find_items(model, filters.deny)
        allowed = allowed & ~_among(model, known, model.find_lookalikes(unknown))
    if filters.categories is not None:
        allowed = allowed & _in_categories(model, filters.categories)
    if filters.deny_categories:
        allowed = allowed & ~_in_categories(model, filters.deny_categories)
    return allowed


def _among(model: Model, *items: Integers) -> Flags:
    flags = np.zeros(len(model.item_ids), bool)
    flags[np.concatenate(items)] = True
    return flags


def _in_categories(model: Model, names: Iterable[str]) -> Flags:
    if not model.categories:
        raise InputError("This model has no categories to filter by. Train it with a catalog that has them.")
    wanted = np.zeros(len(model.category_names), bool)
    for name in names:
        wanted[model.categories.get(spell(name), [])] = True
    return wanted.take(model.item_categories)
