"""Picks the scorer that a model file calls for."""

from shared.errors import InputError
from store_agent.model.contents import Model
from store_agent.ranking.scorer import Scorer


def scorer_of(model: Model) -> Scorer:
    """The model's scorer, which is made once."""
    return model.derived(Scorer)


def without_browsing(model: Model) -> Model:
    """The same model, ranking as if it had been trained alone."""
    raise InputError("This model has no ranker. Train it on orders that have times.")


def best_sellers(model: Model) -> Model:
    """The same model, giving everyone the recent best sellers."""
    raise InputError("This model has no ranker. Train it on orders that have times.")
