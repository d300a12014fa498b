"""A trained model, with all that the store needs to use it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from shared.arrays import Factors, Flags, Floats, Integers, Texts
from shared.identity import normalize
from store_agent.model import ragged
from store_agent.model.archive import write_arrays
from store_agent.model.categories import index_categories
from store_agent.orders.names import item_name, referral_names
from store_agent.ranking.fold_in import Folding, learn_folding, unit
from store_agent.ranking.index import Index

Derived = TypeVar("Derived")

POPULAR_ROW = np.ones(1, np.float32)
"""The row to give `Model.popular`."""


def _array(dtype: type, *shape: str) -> Any:
    """An array of the file. Axes of the same name have the same length."""
    return field(metadata={"dtype": dtype, "shape": shape})


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Each field is an array of `model.npz`; docs/model-file.md describes them.

    A score is the dot product of a customer's row and an item's. A model never changes, and threads
    may share it.
    """

    customer_ids: Texts = _array(np.str_, "customers")
    customer_keys: Texts = _array(np.str_, "customers")
    customer_factors: Factors = _array(np.float32, "customers", "factors")

    item_ids: Texts = _array(np.str_, "items")
    item_factors: Factors = _array(np.float32, "items", "factors")
    item_available: Flags = _array(np.bool_, "items")
    item_categories: Integers = _array(np.int32, "items")
    category_names: Texts = _array(np.str_, "categories")
    title_starts: Integers = _array(np.int64, "items + 1")
    title_bytes: Integers = _array(np.uint8, "title bytes")
    link_starts: Integers = _array(np.int64, "items + 1")
    link_bytes: Integers = _array(np.uint8, "link bytes")
    variant_ids: Texts = _array(np.str_, "variants")
    variant_items: Integers = _array(np.int32, "variants")

    purchase_starts: Integers = _array(np.int64, "customers + 1")
    purchase_items: Integers = _array(np.int32, "purchases")
    purchase_times: Integers = _array(np.int64, "purchases")

    referrer_names: Texts = _array(np.str_, "referrers")
    referral_starts: Integers = _array(np.int64, "referrers + 1")
    referral_items: Integers = _array(np.int32, "referrals")
    referral_counts: Factors = _array(np.float32, "referrals")

    phone_region: Texts = _array(np.str_)
    about_json: Texts = _array(np.str_)

    def __repr__(self) -> str:
        return f"<Model of {len(self.customer_ids):,} customers and {len(self.item_ids):,} items>"

    def save(self, path: Path | str) -> None:
        """Replace `path` in one step with a file that only its owner can read."""
        write_arrays(Path(path), {array.name: getattr(self, array.name) for array in fields(self)})

    def to_implicit(self) -> Any:
        """An `implicit` ALS model that gives the same scores. Its rows follow the two lists of IDs."""
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):  # or its constructor warns
            peer = AlternatingLeastSquares(factors=self.item_factors.shape[1])
        peer.user_factors, peer.item_factors = self.customer_factors.copy(), self.item_factors.copy()
        return peer

    def purchase_matrix(self) -> Any:
        """Customers by items, as the SciPy `csr_matrix` that `implicit` takes."""
        from scipy.sparse import csr_matrix

        cells = np.ones(len(self.purchase_items), np.float32), self.purchase_items, self.purchase_starts
        return csr_matrix(cells, shape=(len(self.customer_ids), len(self.item_ids)), copy=True)

    @property
    def about(self) -> dict[str, str | int | float]:
        """How and when the model was trained."""
        return dict(json.loads(self.about_json.item()))

    def find_customer(self, raw_id: str) -> int | None:
        """The row of a customer, under any spelling of their ID."""
        key = normalize(str(raw_id), self.phone_region.item() or None)
        return None if key is None else find(self.customer_keys, key)

    def find_item(self, raw_id: str) -> int | None:
        """The row of an item, by its own ID or a variant's."""
        item = self._item_rows.get(raw_id)
        return self._item_rows.get(item_name(str(raw_id))) if item is None else item

    def find_lookalikes(self, raw_ids: Iterable[str]) -> Integers:
        """The items that these IDs may have named before they were typed, or saved by a spreadsheet."""
        names = {_loosely(part) for raw_id in raw_ids for part in (raw_id, *raw_id.split(",")) if part}
        return np.array([item for name in names for item in self._lookalikes.get(name, ())], np.int32)

    def referrer_row(self, raw: str) -> Floats | None:
        """The row of a visitor from this URL, host or campaign, if any order came from there."""
        found = (find(self.referrer_names, name) for name in referral_names(raw))
        referrer = next((number for number in found if number is not None), None)
        if referrer is None:
            return None
        if referrer not in self._referrer_rows:
            orders = ragged.span(self.referral_starts, referrer)
            row = self.folding.crowd(self.referral_items[orders], self.referral_counts[orders])
            self._referrer_rows[referrer] = row
        return self._referrer_rows[referrer]

    def find_referrer(self, raw: str) -> int | None:
        """The row of the referrer that this URL, host or campaign names."""
        found = (find(self.referrer_names, name) for name in referral_names(raw))
        return next((number for number in found if number is not None), None)

    def derived(self, make: Callable[["Model"], Derived]) -> Derived:
        """What `make` builds from this model, such as an index. It is built once and freed with it."""
        if make not in self._derived:
            # A twin that shares the arrays, since a cycle of references would keep them after a reload.
            self._derived[make] = make(replace(self))
        built: Derived = self._derived[make]
        return built

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def purchases_of(self, customer: int) -> Integers:
        return self.purchase_items[ragged.span(self.purchase_starts, customer)]

    def warm(self) -> None:
        """Prepare now all that first use would, so that no later question waits for it."""
        _ = self.titles, self.links, self.categories, self._lookalikes
        for ranker in (self.ranker, self.popular, self.likeness):
            ranker.warm()

    @cached_property
    def ranker(self) -> Index:
        return Index(self.item_factors)

    @cached_property
    def popular(self) -> Index:
        """Scores an item by the share of customers who bought it."""
        buyers = np.bincount(self.purchase_items, minlength=len(self.item_ids))
        return Index((buyers / max(len(self.customer_ids), 1)).astype(np.float32)[:, None])

    @cached_property
    def likeness(self) -> Index:
        """Has a unit row for each item: the dot product of two is the correlation of their scores."""
        return Index(unit(self.item_factors @ self.folding.spread).astype(np.float32))

    @cached_property
    def folding(self) -> Folding:
        buyers = np.flatnonzero(np.diff(self.purchase_starts))
        return learn_folding(self.customer_factors, self.item_factors, buyers, self.purchases_of)

    @cached_property
    def titles(self) -> ragged.PackedTexts:
        return ragged.PackedTexts(self.title_starts, self.title_bytes)

    @cached_property
    def links(self) -> ragged.PackedTexts:
        return ragged.PackedTexts(self.link_starts, self.link_bytes)

    @cached_property
    def categories(self) -> dict[str, list[int]]:
        return index_categories(self.category_names.tolist())

    @cached_property
    def _referrer_rows(self) -> dict[int, Floats]:
        return {}

    @cached_property
    def _item_rows(self) -> dict[str, int]:
        variants = dict(zip(self.variant_ids.tolist(), self.variant_items.tolist(), strict=True))
        return variants | {item_id: row for row, item_id in enumerate(self.item_ids.tolist())}

    @cached_property
    def _lookalikes(self) -> dict[str, tuple[int, ...]]:
        rows: dict[str, tuple[int, ...]] = {}
        for item_id, row in self._item_rows.items():
            name = _loosely(item_id)
            rows[name] = (*rows.get(name, ()), row)
        return rows


def _loosely(item_id: str) -> str:
    return item_id.strip().casefold().removesuffix(".0").lstrip("0") or "0"


def find(texts: Texts, text: str) -> int | None:
    """Where `text` lies among sorted `texts`."""
    # Cut to the array's width first: given a longer text, NumPy would copy the whole array.
    place = int(texts.searchsorted(np.array(text, texts.dtype)))
    return place if place < len(texts) and texts.item(place) == text else None
