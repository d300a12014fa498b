"""A trained model, with all that the store needs to use it."""

import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shared.arrays import Factors, Flags, Integers, Texts
from store_agent.model import ragged
from store_agent.model.archive import write_arrays
from store_agent.model.ranking.ranker import Ranker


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

    @property
    def about(self) -> dict[str, str | int | float]:
        """How and when the model was trained."""
        return dict(json.loads(self.about_json.item()))

    def find_customer(self, raw_id: str) -> int | None:
        """The row of a customer, under any spelling of their ID."""
        from shared.identity import normalize

        key = normalize(raw_id, self.phone_region.item() or None)
        return None if key is None else find(self.customer_keys, key)

    def purchases_of(self, customer: int) -> Integers:
        return self.purchase_items[ragged.span(self.purchase_starts, customer)]

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.item_factors)


def find(texts: Texts, text: str) -> int | None:
    """Where `text` lies among sorted `texts`."""
    # Cut to the array's width first: given a longer text, NumPy would copy the whole array.
    place = int(texts.searchsorted(np.array(text, texts.dtype)))
    return place if place < len(texts) and texts.item(place) == text else None
