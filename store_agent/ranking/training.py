"""Adds the learned ranker to a model."""

import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import NO_TIME
from shared.factorization.native.threads import one_blas_thread
from store_agent.model.contents import Model
from store_agent.ranking.scorer import Scorer
from store_agent.ranking.signals.content import weigh_terms
from store_agent.ranking.signals.mixing import Signals
from store_agent.ranking.signals.neighbours import alike_in_words
from store_agent.ranking.signals.past import Past
from store_agent.ranking.signals.tastes import scale_factors
from store_agent.ranking.signals.weights import unflatten
from store_agent.ranking.tuning.backtest import EarlierFactors, tune


def add_ranker(
    model: Model, earlier: EarlierFactors | None = None, weights: Mapping[str, float] | None = None
) -> Model:
    """A copy that ranks by all that the store knows, if most of its order lines have times.

    The ranker is tuned, unless `weights` from `weights_of` are given. The model's factors have seen the
    periods that tuning predicts, so their weight is learnt from those of `earlier`, which is called once
    at most. Without it they get none. In any case, products that nobody has bought get factors.
    """
    with one_blas_thread():
        terms = weigh_terms(model)
        model = fill_unsold(model, terms)
        dated = model.line_times[model.line_times != NO_TIME]
        if not len(model.purchase_items) or 2 * len(dated) <= len(model.line_times) or not np.ptp(dated):
            return model
        tuned = unflatten(dict(weights or {}))
        if not all(tuned.values()):
            tuned = tune(model, terms, earlier)
        past = Past(model)
        used = tuned["joined"].get("factors") or len(model.site_names)
        rows = (
            Scorer(model).liked_factors(np.arange(past.shape[0])) if used else model.customer_factors[:, :0]
        )
        factors = scale_factors(past, rows, model.item_factors, model.site_factors)
        signals = Signals(past, terms, model.item_available, np.ones(past.shape[1], bool))
        return replace(model, ranker=signals.ranker(tuned, factors))


def weights_of(model: Model) -> dict[str, float] | None:
    """The weights that a later run can reuse, if the model has a ranker."""
    return dict(json.loads(model.ranker.weights_json.item())) if model.ranker else None


def fill_unsold(model: Model, terms: csr_array) -> Model:
    """An item without factors gets the mean of the rows most like it in words, and of the least sold."""
    learnt = np.asarray(model.item_factors.any(axis=1))
    buyers = np.bincount(model.purchase_items, minlength=len(learnt))
    if learnt.all() or not learnt.any():
        return model
    alike = csr_array(alike_in_words(terms, np.where(learnt, buyers, -1), ~learnt)[~learnt].power(3) * learnt)
    least_sold = model.item_factors[learnt & (buyers <= np.median(buyers[learnt]))].mean(axis=0)
    total = alike.sum(axis=1)[:, None]
    factors = model.item_factors.copy()
    factors[~learnt] = (alike @ factors + (total + 0.01) * least_sold) / (2 * total + 0.01)
    return replace(model, item_factors=factors)
