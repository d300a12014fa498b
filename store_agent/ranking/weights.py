"""The weights of the ranker before tuning. The less history there is, the nearer tuning stays to them."""

TABLES = ("same buyers", "soon after", "lately", "same words", "same order")
"""The tables of neighbours, in the order of the model file."""
TRAITS = ("", " by activity", " by presence")
"""The endings of an item feature's weights, one for each of `signals.vectors.traits`."""

_ITEMS = {
    "new buyers 0.1": 0.3,
    "new buyers 0.3": 0.2,
    "new buyers 1": 0.2,
    "new buyers 4": 0.1,
    "season of words": 0.5,
    "season": 0.1,
}

PRIORS = {
    "first": _ITEMS
    | {
        "taste": 0.5,
        "taste of buyers": 1.5,
        "taste of recent buyers": 1.0,
        "taste of words": 1.5,
        "same buyers": 0.2,
        "soon after": 0.2,
        "lately": 0.2,
        "same words": 0.3,
    },
    "stranger": _ITEMS,
    "again": {"owned": -2.0, "item": 0.3, "own 1": 0.4, "in 15 orders": 0.4},
    "cart": {
        "item": 0.5,
        "cart's taste": 0.5,
        "taste": 0.2,
        "same order": 1.0,
        "same words": 0.3,
        "owned": 1.0,
        "again": 0.5,
    },
    "joined": {"item": 1.0, "taste": 0.8, "neighbours": 0.9, "factors": 0.15},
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
        if isinstance(weight, int | float) and abs(weight) < 1e3:
            weights.setdefault(task, {})[name] = weight
    return weights
