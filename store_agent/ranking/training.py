"""Adds the learned ranker to a model."""

from collections.abc import Callable, Mapping

from shared.arrays import Floats
from store_agent.model.contents import Model


def add_ranker(
    model: Model,
    earlier: Callable[[int], tuple[Floats, Floats]] | None = None,
    weights: Mapping[str, float] | None = None,
) -> Model:
    """The model as it is: no ranker is learnt yet."""
    return model


def weights_of(model: Model) -> dict[str, float] | None:
    """The weights that a later run can reuse, if the model has a ranker."""
    return None
