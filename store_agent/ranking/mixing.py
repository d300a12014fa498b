"""Gathers every signal of a shop's past, and mixes them by given weights into the arrays of a ranker."""

import json
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import logsumexp

from shared.arrays import Factors, Flags, Floats
from store_agent.model.contents import Ranker
from store_agent.ranking.signals import neighbours, sales, tastes
from store_agent.ranking.signals.past import Past, faded
from store_agent.ranking.signals.vectors import traits, unit
from store_agent.ranking.weights import TRAITS, Weights, flatten

NEVER_AGAIN = -50.0
"""The score of a purchase that was rated badly."""


class Signals:
    """All that the store knew at one time. Neighbours are found only for the `wanted` items."""

    def __init__(self, past: Past, terms: csr_array, available: Flags, wanted: Flags) -> None:
        self.past, self._available = past, available
        self.recent_sales = past.per_item(faded(past.line_ages, 0.3))
        shares = self.recent_sales / self.recent_sales.sum()
        self.item_features = {
            name: (values - shares @ values).astype(np.float32)
            for name, values in sales.item_features(past, terms).items()
        }
        self.pulls = tastes.pulls_of(past)
        self.item_tastes = tastes.embed_items(past, terms)
        self.customer_tastes = unit(past.matrix(self.pulls) @ self.item_tastes)
        self.appeals = tastes.item_appeals(past, terms, self.item_tastes, self.customer_tastes)
        self.traits = (traits(past.sizes.clip(1), past.absences) * (past.sizes > 0)[:, None]).astype(
            np.float32
        )

        promise = self.item_term({"sales 1": 1.0})
        tables = [
            *(
                table * (5.0 / (table.data.mean() if table.nnz else 1))
                for table in neighbours.bought_by_the_same(past, wanted)
            ),
            neighbours.alike_in_words(terms, promise, wanted).power(2.0) * 10.0,
            neighbours.in_the_same_order(past, wanted) * 100.0,
        ]
        by_item = np.arange(len(tables) * len(wanted)).reshape(len(tables), -1).T.ravel()
        stacked = vstack(tables, format="csr")[by_item]
        self.neighbours = (
            stacked.indptr.astype(np.int64),
            stacked.indices.astype(np.int32),
            stacked.data.astype(np.float32),
        )

    @cached_property
    def repeat_features(self) -> dict[str, Floats]:
        """Features of each purchase."""
        return sales.repeat_features(self.past)

    def item_term(self, weights: Mapping[str, float]) -> Floats:
        """The logarithm of each item's share of the next purchases.

        No window can show how an item sells before its first sale. It gets the mean of the items that were
        first sold lately, less if there are so many like it that few of them can follow.
        """
        term, sold = _mix(self.item_features, weights, ""), self.past.sold
        term -= logsumexp(term[sold])
        young = sold & (self.past.first_sales < 1)
        waiting = np.count_nonzero(~sold & self._available)
        arriving = min(1, (young.sum() + 1) / (waiting + 1))
        term[~sold] = (term[young].mean() if young.any() else term[sold].min()) + np.log(arriving)
        return term

    def ranker(self, weights: Weights, factors: tuple[Factors, Factors, Factors]) -> Ranker:
        """The arrays that score by these weights. `factors` come from `compress_factors`."""
        past, first = self.past, weights["first"]
        term = self.item_term(first)
        terms = [
            np.log(self.recent_sales + 1e-3 * past.buyers + 1e-4),
            self.item_term(weights["stranger"]),
            term,
            *(_mix(self.item_features, first, ending) * past.sold for ending in TRAITS[1:]),
        ]
        customer_factors, item_factors, site_factors = factors
        strangers = [np.zeros(past.shape[0]), past.sizes == 0]
        customers = np.column_stack(
            [*np.float32(strangers), self.traits, self.customer_tastes, customer_factors]
        )
        sites = np.zeros((len(site_factors), customers.shape[1]), np.float32)
        sites[:, 1], sites[:, sites.shape[1] - site_factors.shape[1] :] = 1, site_factors
        again = weights["again"]
        by_item = again.get("item", 0) * term + _mix(self.item_features, again, "")
        repeats = _mix(self.repeat_features, again, "") + by_item[past.items]
        return Ranker(
            np.array(json.dumps(flatten(weights))),
            customers,
            np.column_stack([*np.float32(terms), _mix(self.appeals, first, ""), item_factors]),
            sites,
            self.item_tastes,
            *self.neighbours,
            self.pulls,
            np.where(past.liked, repeats, NEVER_AGAIN).astype(np.float32),
        )


def _mix(features: Mapping[str, Floats], weights: Mapping[str, float], ending: str) -> Factors:
    total = np.zeros(next(iter(features.values())).shape, np.float32)
    for name, values in features.items():
        if weight := weights.get(name + ending):
            total += weight * values
    return total
