"""Picks the scorer that a model calls for, and gives the simpler rankings that a model is compared with."""

import json
from dataclasses import replace

import numpy as np

from shared.errors import InputError
from store_agent.model.contents import Model, Ranker
from store_agent.ranking.learned import BestSellers, LearnedScorer
from store_agent.ranking.scorer import Scorer
from store_agent.ranking.signals.weights import ALONE, flatten


def scorer_of(model: Model) -> Scorer:
    """The model's scorer, which is made once."""
    return model.derived(_scorer)


def without_browsing(model: Model) -> Model:
    """The same model, with the lists of visitors and carts that it would give had it been trained alone."""
    return model.derived(_without_browsing)


def best_sellers(model: Model) -> Model:
    """The same model, giving every visitor the recent best sellers."""
    return model.derived(_best_sellers)


def _scorer(model: Model) -> Scorer:
    if model.ranker is None:
        return Scorer(model)
    return BestSellers(model) if model.ranker.weights_json == "{}" else LearnedScorer(model)


def _without_browsing(model: Model) -> Model:
    ranker = _ranker_of(model)
    weights = json.loads(ranker.weights_json.item()) | flatten({"joined": ALONE})
    ranker = replace(ranker, weights_json=np.array(json.dumps(weights)))
    return replace(model, ranker=ranker, site_names=model.site_names[:0])


def _best_sellers(model: Model) -> Model:
    return replace(model, ranker=replace(_ranker_of(model), weights_json=np.array("{}")))


def _ranker_of(model: Model) -> Ranker:
    if model.ranker is None:
        raise InputError("This model ranks by its factors alone. Train it on orders that have times.")
    return model.ranker
