"""What must hold of a model's arrays. The compiled kernels check no bounds, so they rely on this."""

import json
import math

import numpy as np

from shared.arrays import Floats, Integers
from store_agent.model.contents import NEIGHBOUR_TABLES, RANKER_TERMS, Model, Ranker, arrays_of, layout_of

MAX_COLUMNS = 1024
LARGEST_VALUE = 1e12
"""Keeps every score within float32."""


def find_fault(model: Model) -> str | None:
    """The first thing that is wrong with `model`, in words that quote none of its contents."""
    if fault := _find_layout_fault(model):
        return fault
    items = len(model.item_ids)
    holds = {
        "it has no items": items > 0,
        f"it does not have 1 to {MAX_COLUMNS} factors": 1 <= model.item_factors.shape[1] <= MAX_COLUMNS,
        "a factor is not a finite number of usable size": all(
            _within(rows, -LARGEST_VALUE)
            for rows in (model.item_factors, model.customer_factors, model.site_factors)
        ),
        "its IDs are not distinct and sorted": all(
            (ids[1:] > ids[:-1]).all()
            for ids in (model.customer_keys, model.item_ids, model.referrer_names, model.site_names)
        ),
        "its purchases are not a valid table": _is_table(model.purchase_starts, model.purchase_items, items),
        "its order lines are not a valid table": _divides(model.line_starts, len(model.line_items))
        and _within(model.line_items, 0, items - 1)
        and _within(model.line_orders, 0),
        "its referrals are not a valid table": _is_table(model.referral_starts, model.referral_items, items)
        and _within(model.referral_counts, 1),
        "its catalog is not a valid table": _divides(model.title_starts, len(model.title_bytes))
        and _divides(model.link_starts, len(model.link_bytes))
        and _divides(model.image_starts, len(model.image_bytes))
        and _divides(model.description_starts, len(model.description_bytes))
        and _within(model.item_kinds, -1)
        and _within(model.variant_items, 0, items - 1)
        and _within(model.item_categories, 0, len(model.category_names) - 1),
        "its description is not a flat JSON object": _is_flat(model.about_json.item()),
        "its ranker is not valid": model.ranker is None or _is_ranker(model.ranker, items),
    }
    return next((fault for fault, held in holds.items() if not held), None)


def _find_layout_fault(model: Model) -> str | None:
    lengths: dict[str, int] = {}
    layouts = layout_of(Model) | layout_of(Ranker)
    for name, array in (arrays_of(model) | (arrays_of(model.ranker) if model.ranker else {})).items():
        layout = layouts[name]
        axes = layout["shape"]
        if array.dtype.type is not layout["dtype"] or not array.dtype.isnative:
            return f"{name} has the wrong type"
        if array.ndim != len(axes):
            return f"{name} has the wrong shape"
        for axis, length in zip(axes, array.shape, strict=True):
            counted, _, more = axis.partition(" + ")
            if lengths.setdefault(counted, length - int(more or 0)) + int(more or 0) != length:
                return f"{name} has the wrong shape"
    for name, array in model.extras.items():
        side = name.partition("_")[0]
        if side in ("customer", "item") and array.shape[:1] != (lengths[f"{side}s"],):
            return "an extra array has the wrong shape"
    return None


def _is_ranker(ranker: Ranker, items: int) -> bool:
    numbers = (array for array in arrays_of(ranker).values() if array.dtype.kind == "f")
    return (
        RANKER_TERMS + ranker.item_tastes.shape[1] <= ranker.item_vectors.shape[1] <= MAX_COLUMNS
        and ranker.item_tastes.shape[1] % 2 == 0
        and all(_within(array, -LARGEST_VALUE) for array in numbers)
        and len(ranker.neighbour_starts) == NEIGHBOUR_TABLES * items + 1
        and _divides(ranker.neighbour_starts, len(ranker.neighbour_items))
        and _within(ranker.neighbour_items, 0, items - 1)
        and _within(ranker.neighbour_strengths, 0)
        and _within(ranker.purchase_pulls, 0)
        and _is_flat(ranker.weights_json.item())
    )


def _within(values: Floats | Integers, low: float, high: float = LARGEST_VALUE) -> bool:
    return not values.size or low <= values.min().item() <= values.max().item() <= high


def _divides(starts: Integers, length: int) -> bool:
    return bool(starts[0] == 0 and starts[-1] == length and (starts[1:] >= starts[:-1]).all())


def _is_table(starts: Integers, columns: Integers, width: int) -> bool:
    """Whether each row holds distinct, sorted columns below `width`."""
    if not (_divides(starts, len(columns)) and _within(columns, 0, width - 1)):
        return False
    begins_row = np.zeros(len(columns) + 1, bool)
    begins_row[starts] = True
    return bool((begins_row[1:-1] | (columns[1:] > columns[:-1])).all())


def _is_flat(text: str) -> bool:
    try:
        about = json.loads(text)
    except ValueError, RecursionError:
        return False
    return isinstance(about, dict) and all(
        isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
        for value in about.values()
    )
