"""What must hold of a model's arrays. The compiled kernels check no bounds, so they rely on this."""

import json
import math
import sys
from dataclasses import fields

import numpy as np

from shared.arrays import Floats, Integers, Texts
from store_agent.model.contents import Model

MAX_FACTORS = 1024
LARGEST_VALUE = 1e12
"""Keeps every score within float32."""


def find_fault(model: Model) -> str | None:
    """The first thing that is wrong with `model`, in words that quote none of its contents."""
    if fault := _find_layout_fault(model):
        return fault
    items = len(model.item_ids)
    holds = {
        "it has no items": items > 0,
        f"it does not have 1 to {MAX_FACTORS} factors": 1 <= model.item_factors.shape[1] <= MAX_FACTORS,
        "a factor is not a finite number of usable size": _within(model.item_factors, -LARGEST_VALUE)
        and _within(model.customer_factors, -LARGEST_VALUE),
        "its IDs are not distinct and sorted": all(
            (ids[1:] > ids[:-1]).all() for ids in (model.customer_keys, model.item_ids, model.referrer_names)
        ),
        "its purchases are not a valid table": _is_table(model.purchase_starts, model.purchase_items, items),
        "its referrals are not a valid table": _is_table(model.referral_starts, model.referral_items, items)
        and _within(model.referral_counts, 1),
        "its catalog is not a valid table": _divides(model.title_starts, len(model.title_bytes))
        and _divides(model.link_starts, len(model.link_bytes))
        and _within(model.variant_items, 0, items - 1)
        and _within(model.item_categories, 0, len(model.category_names) - 1),
        "its description is not a flat JSON object": _is_flat(model.about_json.item()),
    }
    return next((fault for fault, held in holds.items() if not held), None)


def _find_layout_fault(model: Model) -> str | None:
    lengths: dict[str, int] = {}
    for member in fields(model):
        array, axes = getattr(model, member.name), member.metadata["shape"]
        if array.dtype.type is not member.metadata["dtype"] or not array.dtype.isnative:
            return f"{member.name} has the wrong type"
        if array.ndim != len(axes):
            return f"{member.name} has the wrong shape"
        for axis, length in zip(axes, array.shape, strict=True):
            name, plus_one, _ = axis.partition(" + 1")
            if lengths.setdefault(name, length) + bool(plus_one) != length:
                return f"{member.name} has the wrong shape"
        if array.dtype.kind == "U" and not _is_unicode(array):
            return f"{member.name} is not valid text"
    return None


def _is_unicode(texts: Texts) -> bool:
    points = np.ascontiguousarray(texts).view(np.uint32)
    highest = points.max(initial=0)
    first_surrogate, surrogates = 0xD800, 0x800
    return bool(
        highest < first_surrogate
        or (highest <= sys.maxunicode and (points - first_surrogate >= surrogates).all())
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
    except (ValueError, RecursionError):
        return False
    return isinstance(about, dict) and all(
        isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
        for value in about.values()
    )
