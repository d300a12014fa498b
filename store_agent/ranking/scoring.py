"""Picks the scorer that a model file calls for."""

from store_agent.model.contents import Model
from store_agent.ranking.scorer import Scorer


def scorer_of(model: Model) -> Scorer:
    """The model's scorer, which is made once."""
    return model.derived(Scorer)
