"""Gathers every signal of a shop's past, and mixes them by given weights into the arrays of a ranker."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import logsumexp

from shared.arrays import Factors, Flags, Floats
from store_agent.model.contents import Ranker
from store_agent.ranking.signals import neighbours, sales, tastes
from store_agent.ranking.signals.past import Past, faded
from store_agent.ranking.signals.vectors import traits, unit
from store_agent.ranking.signals.weights import STRANGER, TRAITS, Weights, flatten

INTERACTING = {
    "times bought": 0.5,
    "in 15 orders": 0,
    "wait": 0,
    "item if owned": 0,
    "item's repeats": 0,
    "customer's items": 5,
}
"""The features of purchases whose products are features too, each with the value that it is centred on."""
NEVER_AGAIN = -50.0
"""The score of a purchase that was rated badly."""


class Signals:
    """All that the store knew at one time. Neighbours are found only for the `wanted` items."""

    def __init__(self, past: Past, terms: csr_array, available: Flags, wanted: Flags) -> None:
        self.past, self._terms, self._available = past, terms, available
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
        active = faded(past.absences, 1)
        self.usual_size = float(np.exp(np.average(np.log(past.sizes.clip(1)), weights=active)))
        own = traits(past.sizes.clip(1) / self.usual_size, past.absences)
        self.traits = (own * (past.sizes > 0)[:, None]).astype(np.float32)

        promise = self.item_term({"sales 1": 1.0})
        # Each table is scaled to where log(1 + x) begins to bend.
        tables = [
            *(
                table * (5.0 / (table.data.mean() if table.nnz else 1))
                for table in neighbours.bought_by_the_same(past, wanted)
            ),
            neighbours.alike_in_words(terms, promise, wanted).power(2) * 10,
            neighbours.in_the_same_order(past, wanted) * 5,
        ]
        by_item = np.arange(len(tables) * len(wanted)).reshape(len(tables), -1).T.ravel()
        stacked = vstack(tables, format="csr", dtype=np.float32)
        del tables
        stacked = stacked[by_item]
        self.neighbours = (
            stacked.indptr.astype(np.int64),
            stacked.indices.astype(np.int32, copy=False),
            stacked.data.astype(np.float32, copy=False),
        )

    def repeat_features(self, weights: Weights) -> Iterator[tuple[str, Floats]]:
        """Each feature of the purchases, by name. They come one at a time, since together they are large."""
        past, features = self.past, self._repeat_features
        features = features | {"item if owned": self.item_term(weights["first"])[past.items] + 7}
        yield from features.items()
        for one, other in combinations_with_replacement(INTERACTING, 2):
            yield (
                f"{one} with {other}",
                (features[one] - INTERACTING[one]) * (features[other] - INTERACTING[other]),
            )

    @cached_property
    def _repeat_features(self) -> dict[str, Floats]:
        past, fits = self.past, np.empty(len(self.past.items), np.float32)
        for first in range(0, len(fits), 4096):
            part = slice(first, first + 4096)
            fits[part] = np.vecdot(
                self.customer_tastes[past.customers[part]], self.item_tastes[past.items[part]]
            )
        return sales.repeat_features(past) | {"taste if owned": fits}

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

    def ranker(self, weights: Weights, factors: tuple[Floats, Floats, Floats]) -> Ranker:
        """The arrays that score by these weights. `factors` come from `scale_factors`."""
        past, first = self.past, weights["first"]
        terms = [
            np.log(self.recent_sales + 1e-3 * past.buyers + 1e-4),
            self.item_term(weights["stranger"]),
            self.item_term(first),
            *(_mix(self.item_features, first, ending) * past.sold for ending in TRAITS[1:]),
        ]
        customer_factors, item_factors, site_factors = factors
        customers = _columns(
            np.zeros(past.shape[0]), past.sizes == 0, self.traits, self.customer_tastes, customer_factors
        )
        sites = np.zeros((len(site_factors), customers.shape[1]), np.float32)
        sites[:, STRANGER], sites[:, sites.shape[1] - site_factors.shape[1] :] = 1, site_factors
        repeats = _mix(self.item_features, weights["again"], "")[past.items]
        carts = np.zeros_like(repeats)
        for name, values in self.repeat_features(weights):
            repeats += weights["again"].get(name, 0) * values
            carts += weights["cart"].get(name, 0) * values
        weights = weights | {"first": first | {"usual items": self.usual_size}}
        return Ranker(
            np.array(json.dumps(flatten(weights))),
            customers,
            _columns(*terms, self._appeal(first), item_factors),
            sites,
            self.item_tastes,
            *self.neighbours,
            self.pulls,
            np.where(past.liked, repeats, NEVER_AGAIN).astype(np.float32),
            np.where(past.liked, carts, NEVER_AGAIN).astype(np.float32),
        )

    def _appeal(self, weights: Mapping[str, float]) -> Factors:
        """Each item's vector for a customer's taste. One that never sold borrows it from its words."""
        appeal, sold = _mix(self.appeals, weights, ""), self.past.buyers > 0
        if not sold.all():
            trust = (self.past.buyers / (self.past.buyers + 20)).astype(np.float32)
            borrowed = tastes.by_words(self._terms, appeal * trust[:, None], trust, 1)
            appeal[~sold] = (borrowed + self.item_tastes)[~sold]
        return appeal


def _columns(*parts: Floats | Flags) -> Factors:
    return np.hstack([part if part.ndim == 2 else part[:, None] for part in parts], dtype=np.float32)


def _mix(features: Mapping[str, Floats], weights: Mapping[str, float], ending: str) -> Factors:
    total = np.zeros(next(iter(features.values())).shape, np.float32)
    for name, values in features.items():
        if weight := weights.get(name + ending):
            total += weight * values
    return total
