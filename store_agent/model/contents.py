"""A trained model, with all that the store needs to use it."""

import json
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.arrays import Factors, Flags, Integers, Texts
from shared.identity import known_keys
from store_agent.model import ragged
from store_agent.model.archive import write_arrays
from store_agent.model.categories import index_categories
from store_agent.orders.names import item_name, referral_names

RANKER, EXTRA = "ranker_", "extra_"
"""In the file, these start the names of the arrays of `Model.ranker` and `Model.extras`."""
RANKER_TERMS, NEIGHBOUR_TABLES = 5, 5
"""The columns of a ranker's vectors that come before the tastes, and each item's lists of neighbours."""


def _array(dtype: type, *shape: str) -> Any:
    """An array of the file. Axes of the same name have the same length. Objects are texts."""
    return field(metadata={"dtype": dtype, "shape": shape})


class History(NamedTuple):
    """Purchased lines, as aligned arrays. A guest's customer is -1."""

    customer: Integers
    item: Integers
    time: Integers
    order: Integers


@dataclass(frozen=True, eq=False, repr=False)
class Ranker:
    """The arrays of the learned ranking, which `store_agent.ranking.learned` explains."""

    weights_json: NDArray[np.str_] = _array(np.str_)
    customer_vectors: Factors = _array(np.float32, "customers", "columns")
    item_vectors: Factors = _array(np.float32, "items", "columns")
    site_vectors: Factors = _array(np.float32, "sites", "columns")
    item_tastes: Factors = _array(np.float32, "items", "tastes")
    neighbour_starts: Integers = _array(np.int64, "lists of neighbours + 1")
    neighbour_items: Integers = _array(np.int32, "neighbours")
    neighbour_strengths: Factors = _array(np.float32, "neighbours")
    purchase_pulls: Factors = _array(np.float32, "purchases")
    purchase_repeats: Factors = _array(np.float32, "purchases")
    purchase_carts: Factors = _array(np.float32, "purchases")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The arrays of `model.npz` (see docs/model-file.md). It never changes, so threads may share it."""

    customer_ids: Texts = _array(np.object_, "customers")
    customer_keys: Texts = _array(np.object_, "customers")
    customer_factors: Factors = _array(np.float32, "customers", "factors")

    item_ids: Texts = _array(np.object_, "items")
    item_factors: Factors = _array(np.float32, "items", "factors")
    item_available: Flags = _array(np.bool_, "items")
    item_listed: Flags = _array(np.bool_, "items")
    item_prices: Factors = _array(np.float32, "items")
    item_added: Integers = _array(np.int64, "items")
    item_kinds: Integers = _array(np.int32, "items", "kinds")
    item_categories: Integers = _array(np.int32, "items")
    category_names: Texts = _array(np.object_, "categories")
    title_starts: Integers = _array(np.int64, "items + 1")
    title_bytes: Integers = _array(np.uint8, "title bytes")
    link_starts: Integers = _array(np.int64, "items + 1")
    link_bytes: Integers = _array(np.uint8, "link bytes")
    image_starts: Integers = _array(np.int64, "items + 1")
    image_bytes: Integers = _array(np.uint8, "image bytes")
    description_starts: Integers = _array(np.int64, "items + 1")
    description_bytes: Integers = _array(np.uint8, "description bytes")
    variant_ids: Texts = _array(np.object_, "variants")
    variant_items: Integers = _array(np.int32, "variants")

    purchase_starts: Integers = _array(np.int64, "customers + 1")
    purchase_items: Integers = _array(np.int32, "purchases")
    purchase_times: Integers = _array(np.int64, "purchases")
    purchase_ratings: Factors = _array(np.float32, "purchases")

    line_starts: Integers = _array(np.int64, "customers + 2")
    line_items: Integers = _array(np.int32, "lines")
    line_times: Integers = _array(np.int64, "lines")
    line_orders: Integers = _array(np.int32, "lines")

    referrer_names: Texts = _array(np.object_, "referrers")
    referral_starts: Integers = _array(np.int64, "referrers + 1")
    referral_items: Integers = _array(np.int32, "referrals")
    referral_counts: Factors = _array(np.float32, "referrals")
    site_names: Texts = _array(np.object_, "sites")
    site_factors: Factors = _array(np.float32, "sites", "factors")

    phone_region: NDArray[np.str_] = _array(np.str_)
    about_json: NDArray[np.str_] = _array(np.str_)
    model_name: NDArray[np.str_] = _array(np.str_)

    ranker: Ranker | None = None
    """Without one, a score is the dot product of factors."""
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Arrays that a feature adds, and checks itself.

    One whose name starts with `customer_` or `item_` has a row for each. Erasing and updating keep it so.
    """

    def __repr__(self) -> str:
        return f"<Model of {len(self.customer_ids):,} customers and {len(self.item_ids):,} items>"

    def save(self, path: Path | str) -> None:
        """Replace `path` in one step with a file that only its owner can read."""
        ranker = (
            {RANKER + name: array for name, array in arrays_of(self.ranker).items()} if self.ranker else {}
        )
        extras = {EXTRA + name: array for name, array in self.extras.items()}
        write_arrays(Path(path), arrays_of(self) | ranker | extras)

    def with_extras(self, arrays: Mapping[str, NDArray[Any] | None]) -> Model:
        """A copy with these extra arrays. None removes one."""
        extras = {**self.extras, **arrays}
        return replace(self, extras={name: array for name, array in extras.items() if array is not None})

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

    @property
    def name(self) -> str:
        """A short name that tells this model from those of other runs of `train` and `update`."""
        return str(self.model_name.item())

    @property
    def history(self) -> History:
        """Every purchased line, customer by customer and then the guests'."""
        customers = np.append(np.arange(len(self.customer_ids), dtype=np.int32), np.int32(-1))
        lines = self.line_items, self.line_times, self.line_orders
        return History(np.repeat(customers, np.diff(self.line_starts)), *lines)

    def find_customer(self, raw_id: str) -> int | None:
        """The row of a customer, under any spelling of their ID."""
        keys = known_keys(str(raw_id), self.phone_region.item() or None)
        return next((row for key in keys if (row := find(self.customer_keys, key)) is not None), None)

    def find_item(self, raw_id: str) -> int | None:
        """The row of an item, by its own ID or a variant's."""
        item = self._item_rows.get(raw_id)
        return self._item_rows.get(item_name(str(raw_id))) if item is None else item

    def find_lookalikes(self, raw_ids: Iterable[str]) -> Integers:
        """The items that these IDs may have named before they were typed, or saved by a spreadsheet."""
        names = {_loosely(part) for raw_id in raw_ids for part in (raw_id, *raw_id.split(",")) if part}
        return np.array([item for name in names for item in self._lookalikes.get(name, ())], np.int32)

    def find_referrer(self, raw: str) -> int | None:
        """The row of the referrer that this URL, host or campaign names. Sites are numbered after them."""
        for name in referral_names(raw):
            if (site := find(self.site_names, name)) is not None:
                return len(self.referrer_names) + site
            if (referrer := find(self.referrer_names, name)) is not None:
                return referrer
        return None

    def derived[Derived](self, make: Callable[[Model], Derived]) -> Derived:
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
        """The sorted items that a customer has bought."""
        return self.purchase_items[ragged.span(self.purchase_starts, customer)]

    def warm(self) -> None:
        """Prepares now all that first use would, so that no later question waits for it."""
        _ = self.categories, self._lookalikes

    @cached_property
    def disliked(self) -> Flags:
        """Which purchases were rated below the middle of the scale, which starts at 1 or lower."""
        rated = self.purchase_ratings[np.isfinite(self.purchase_ratings)]
        return np.asarray(self.purchase_ratings < (rated.min(initial=1) + rated.max(initial=1)) / 2)

    @cached_property
    def titles(self) -> ragged.PackedTexts:
        """Each item's title, or ''."""
        return ragged.PackedTexts(self.title_starts, self.title_bytes)

    @cached_property
    def links(self) -> ragged.PackedTexts:
        """The URL of each item's page, or ''."""
        return ragged.PackedTexts(self.link_starts, self.link_bytes)

    @cached_property
    def images(self) -> ragged.PackedTexts:
        """The URL of each item's image, or ''."""
        return ragged.PackedTexts(self.image_starts, self.image_bytes)

    @cached_property
    def descriptions(self) -> ragged.PackedTexts:
        """Each item's description, or ''."""
        return ragged.PackedTexts(self.description_starts, self.description_bytes)

    @cached_property
    def categories(self) -> dict[str, list[int]]:
        """For each name that a filter may give, the numbers of the categories that it covers."""
        return index_categories(self.category_names.tolist())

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


def layout_of(part: type[Model | Ranker]) -> dict[str, Mapping[str, Any]]:
    """The type and the axes of each array, by name."""
    return {member.name: member.metadata for member in fields(part) if member.metadata}


def arrays_of(part: Model | Ranker) -> dict[str, NDArray[Any]]:
    """The arrays that `layout_of` lists, by name."""
    return {name: getattr(part, name) for name in layout_of(type(part))}


def named(model: Model) -> Model:
    """A copy whose name is a checksum of its training, its stock and its purchases."""
    checksum = 0
    for name in ("about_json", "item_factors", "item_available", "item_prices", "title_bytes", "line_items"):
        checksum = zlib.crc32(np.ascontiguousarray(getattr(model, name)).data, checksum)
    return replace(model, model_name=np.array(f"{checksum:08x}"))


def _loosely(item_id: str) -> str:
    return item_id.strip().casefold().removesuffix(".0").lstrip("0") or "0"


def find(texts: Texts, text: str) -> int | None:
    """Where `text` lies among sorted `texts`."""
    place = bisect_left(texts, text)
    return place if place < len(texts) and texts.item(place) == text else None
