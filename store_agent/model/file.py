"""Opening `model.npz`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shared.arrays import NO_TIME
from store_agent.model.archive import damaged, read_arrays
from store_agent.model.checking import find_fault
from store_agent.model.contents import EXTRA, RANKER, Model, Ranker, layout_of, named


def load_model(path: Path | str, *, mapped: bool = False) -> Model:
    """Read and check the whole file. Raises `StateError` if it is missing, damaged or too new.

    `mapped` uses the file in place, which is quicker for one question. It is not for a long-lived
    process: that would crash if someone wrote over the file instead of replacing it.
    """
    path = Path(path)
    layout = layout_of(Model)
    arrays = read_arrays(path, lambda name: name in layout or name.startswith((RANKER, EXTRA)), mapped=mapped)
    extras = {name.removeprefix(EXTRA): array for name, array in arrays.items() if name.startswith(EXTRA)}
    try:
        if arrays["format_version"] == 1:
            arrays |= _added_since_version_1(arrays)
        ranked = any(name.startswith(RANKER) for name in arrays)
        ranker = Ranker(**{name: arrays[RANKER + name] for name in layout_of(Ranker)}) if ranked else None
        model = Model(**{name: arrays[name] for name in layout}, ranker=ranker, extras=extras)
    except KeyError:
        raise damaged(path, "an array is missing") from None
    if fault := find_fault(model):
        raise damaged(path, fault)
    return model if model.name else named(model)


def count_customers(path: Path | str) -> int:
    """The number of customers in a model file, without reading its factors or IDs."""
    arrays = read_arrays(Path(path), lambda name: name == "purchase_starts", mapped=True)
    if "purchase_starts" not in arrays:
        raise damaged(Path(path), "an array is missing")
    return max(arrays["purchase_starts"].size - 1, 0)


def _added_since_version_1(old: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Blanks, and one line in an order of its own for each purchase."""
    items, purchases, starts = (
        old["item_ids"].size,
        old["purchase_items"].size,
        old["purchase_starts"].ravel(),
    )
    no_starts, no_bytes = np.zeros(items + 1, np.int64), np.zeros(0, np.uint8)
    return {
        "item_listed": np.zeros(items, bool),
        "item_prices": np.full(items, np.nan, np.float32),
        "item_added": np.full(items, NO_TIME),
        "item_kinds": np.full((items, 1), -1, np.int32),
        "image_starts": no_starts,
        "image_bytes": no_bytes,
        "description_starts": no_starts,
        "description_bytes": no_bytes,
        "purchase_ratings": np.full(purchases, np.nan, np.float32),
        "line_starts": np.append(starts, starts[-1:]),
        "line_items": old["purchase_items"],
        "line_times": old["purchase_times"],
        "line_orders": np.arange(purchases, dtype=np.int32),
        "site_names": np.zeros(0, object),
        "site_factors": np.zeros((0, *old["item_factors"].shape[1:]), np.float32),
        "model_name": np.array(""),
    }
