"""The weights of the ranker before tuning. The less history there is, the nearer tuning stays to them."""

from collections.abc import Mapping

import numpy as np

from shared.arrays import Factors, Floats
from store_agent.model.contents import RANKER_TERMS

SALES, STRANGER, CUSTOMER = 0, 1, 2
"""The first columns of the ranker's vectors. Each holds an item's term for one kind of list."""
TABLES = ("same buyers", "soon after", "lately", "same words", "same order")
"""The tables of neighbours, in the order of the model file."""
TRAITS = ("", " by activity", " by presence")
"""The endings of an item feature's weights, one for each of `signals.vectors.traits`."""

_ITEMS = {
    "new buyers 0.03": 0.1,
    "new buyers 0.1": 0.25,
    "new buyers 0.3": 0.15,
    "new buyers 1": 0.1,
    "new buyers 4": 0.15,
    "steadiness 0.3": 0.1,
    "fall": 0.1,
    "sudden fall": 0.1,
    "missed sales": -0.4,
    "youth": 0.7,
    "buyers' activity": -0.3,
    "trend of words": 0.4,
    "season": 0.15,
    "season of words": 0.3,
}
_OWN = {
    "own 4": 0.35,
    "in 15 orders": 0.2,
    "times bought": 0.15,
    "bought once": -0.3,
    "not yet due": -0.15,
    "item's repeats": 0.25,
    "item's repeats if once": 0.35,
    "customer's repeats": 0.5,
}

PRIORS = {
    "first": _ITEMS
    | {
        "saturation": 0.3,
        "taste by ALS": 2.0,
        "taste": 0.3,
        "broad taste": -0.5,
        "taste if young": 0.5,
        "taste of buyers": 3.0,
        "taste of recent buyers": 1.2,
        "taste of words": 1.0,
        "same buyers": 0.15,
        "soon after": 0.1,
        "lately": 0.2,
        "same words": 0.5,
    },
    "stranger": _ITEMS | {"steadiness 2": 0.15, "buyers' activity": -0.7},
    "again": _OWN
    | {
        "owned": -2.5,
        "item if owned": 0.25,
        "taste if owned": 0.5,
        "wait": -0.25,
        "just bought": -0.4,
        "customer's items": -0.5,
    },
    "cart": _OWN
    | {
        "item": 0.35,
        "sales": 0.15,
        "cart's taste": 0.4,
        "taste": 0.5,
        "same order": 0.8,
        "soon after": 0.1,
        "same words": 0.4,
        "own orders": 0.3,
        "owned": 1.3,
        "item if owned": -0.35,
        "taste if owned": -0.8,
    },
    "joined": {"item": 1.0, "taste": 1.0, "neighbours": 1.0, "factors": 0.2},
}
"""For each task, the weight of each feature. Any other feature's is 0."""

ALONE = {"item": 1.0, "taste": 1.0, "neighbours": 1.0, "factors": 0.0}
"""The weights of the task "joined" that leave the factors out."""

Weights = dict[str, dict[str, float]]


def flatten(weights: Weights) -> dict[str, float]:
    """The weights under names such as "cart: same order"."""
    return {f"{task}: {name}": weight for task, named in weights.items() for name, weight in named.items()}


def unflatten(flat: dict[str, float]) -> Weights:
    """The inverse of `flatten`. It leaves out whatever is not a number."""
    weights: Weights = {task: {} for task in PRIORS}
    for key, weight in flat.items():
        task, _, name = key.partition(": ")
        if isinstance(weight, int | float) and abs(weight) < 1e6:
            weights.setdefault(task, {})[name] = weight
    return weights


def column_weights(tastes: int, columns: int, weights: Mapping[str, float]) -> Factors:
    """The weight of each column of a vector, from those of the task "joined"."""
    widths = [RANKER_TERMS, tastes, columns - RANKER_TERMS - tastes]
    return np.repeat(
        np.array([weights.get(part, 0) for part in ("item", "taste", "factors")], np.float32), widths
    )


def table_weights(weights: Mapping[str, float]) -> Floats:
    """The weight of each table of neighbours."""
    return np.array([weights.get(table, 0) for table in TABLES], np.float64)
