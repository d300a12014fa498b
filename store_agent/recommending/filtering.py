"""Finds the rows that a caller's IDs name, and the items that pass the filters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shared.arrays import Flags, Integers
from shared.errors import InputError
from store_agent.experiments.arms import assign
from store_agent.model.categories import spell
from store_agent.model.contents import Model
from store_agent.ranking.queries import NO_ITEMS
from store_agent.ranking.scorer import Scorer
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import UnknownItemError
from store_agent.recommending.options import Filters, listed


@dataclass(slots=True)
class Visitor:
    """Whom a list is for. `model` is the one that their arm of an experiment is served from."""

    model: Model
    row: int | None
    arm: str | None

    @property
    def name(self) -> str | None:
        """The store's spelling of their ID, or None for a stranger."""
        return None if self.row is None else str(self.model.customer_ids[self.row])

    @property
    def bought(self) -> Integers:
        """Their sorted purchases."""
        return NO_ITEMS if self.row is None else self.model.purchases_of(self.row)

    @property
    def scorer(self) -> Scorer:
        """The scorer that serves them."""
        return scorer_of(self.model)


class Selection(NamedTuple):
    """`Filters` in terms of one model's rows."""

    filters: Filters
    allowed: Flags
    pinned: Integers
    boosted: set[int]


def identify(model: Model, customer: str | None) -> Visitor:
    """Find a customer under any spelling of their ID, and their arm of a running experiment."""
    if not isinstance(customer, str) and isinstance(customer, Iterable):
        raise InputError("This takes one customer. For a list of them, call `recommend_table`.")
    served, arm = assign(model, customer)
    return Visitor(served, None if customer is None else model.find_customer(customer), arm)


def find_items(model: Model, raw_ids: Iterable[str]) -> tuple[Integers, list[str]]:
    """The sorted, distinct rows of the known items, and the IDs of the others."""
    found = {raw_id: model.find_item(raw_id) for raw_id in listed(raw_ids)}
    if not found:
        return NO_ITEMS, []
    known = sorted({item for item in found.values() if item is not None})
    return np.array(known, np.int32), [raw_id for raw_id, item in found.items() if item is None]


def find_loosely(model: Model, raw_ids: Iterable[str]) -> Integers:
    """The items that these IDs name, or may have named before a spreadsheet changed them."""
    known, unknown = find_items(model, raw_ids)
    return np.append(known, model.find_lookalikes(unknown))


def require_item(model: Model, raw_id: str) -> int:
    """The row of the item that a question is about."""
    item = model.find_item(raw_id)
    if item is None:
        raise UnknownItemError
    return item


def select(model: Model, filters: Filters) -> Selection:
    """Work out which items may be shown, and which are pinned or boosted."""
    pinned = dict.fromkeys(row for row in map(model.find_item, filters.pin) if row is not None)
    allowed = _allowed(model, filters)
    boosted = {item for item in find_items(model, filters.boost)[0].tolist() if allowed[item]}
    return Selection(filters, allowed, np.fromiter(pinned, np.int32), boosted)


def without(allowed: Flags, items: Integers) -> Flags:
    """`allowed`, less these items."""
    if len(items):
        allowed = allowed.copy()
        allowed[items] = False
    return allowed


def _allowed(model: Model, filters: Filters) -> Flags:
    allowed = model.item_available
    if filters.allow is not None:
        allowed = allowed & ~without(allowed, find_items(model, filters.allow)[0])
    if filters.deny:
        # To hide one item too many is harmless; to show one whose ID lost its zeros on the way is not.
        allowed = without(allowed, find_loosely(model, filters.deny))
    for limit, within in ((filters.min_price, np.greater_equal), (filters.max_price, np.less_equal)):
        if limit is not None:
            if not model.derived(_has_prices):
                raise InputError("This model has no prices to filter by. Give it a catalog that has them.")
            allowed = allowed & within(model.item_prices, min(limit, 1e38))
    if filters.categories is not None:
        allowed = allowed & _in_categories(model, filters.categories)
    if filters.deny_categories:
        allowed = allowed & ~_in_categories(model, filters.deny_categories)
    return allowed


def _has_prices(model: Model) -> bool:
    return not np.isnan(model.item_prices).all()


def _in_categories(model: Model, names: Iterable[str]) -> Flags:
    if not model.categories:
        raise InputError("This model has no categories to filter by. Train it with a catalog that has them.")
    return model.derived(_category_masks)(frozenset(model.categories.keys() & map(spell, names)))


def _category_masks(model: Model) -> Callable[[frozenset[str]], Flags]:
    @lru_cache(maxsize=128)
    def mask(names: frozenset[str]) -> Flags:
        wanted = np.zeros(len(model.category_names), bool)
        for name in names:
            wanted[model.categories[name]] = True
        return wanted.take(model.item_categories)

    return mask
