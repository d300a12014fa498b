"""Gathers every signal of a shop's past, and mixes them by given weights into the arrays of a ranker."""

import json
from collections.abc import Iterator, Mapping
from itertools import chain, combinations_with_replacement

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from shared.arrays import Factors, Flags, Floats, Integers
from shared.runtime.resources import return_free_memory
from store_agent.model.contents import Ranker
from store_agent.ranking.signals import neighbours, sales, tastes
from store_agent.ranking.signals.past import Past, faded
from store_agent.ranking.signals.vectors import taste_of, traits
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
    """All that the store knew at one time.

    Neighbours are found only for the `wanted` items, and those in the same order only if there are `carts`.
    """

    def __init__(
        self, past: Past, terms: csr_array, available: Flags, wanted: Flags, carts: bool = True
    ) -> None:
        return_free_memory()
        self.past, self._terms, self._available = past, terms, available
        self.recent_sales = past.per_item(faded(past.line_ages, 0.3))
        shares = self.recent_sales / self.recent_sales.sum()
        self.item_features = {
            name: (values - shares @ values).astype(np.float32)
            for name, values in sales.item_features(past, terms).items()
        }
        # The tables come first, since joining them takes the most memory.
        self.neighbours = neighbours.all_tables(past, terms, self.item_term({"sales 1": 1.0}), wanted, carts)
        self.pulls = tastes.pulls_of(past)
        self.item_tastes = tastes.embed_items(past, terms)
        self.customer_tastes = taste_of(past.matrix(self.pulls) @ self.item_tastes)
        self._buyer_appeals = tastes.buyer_appeals(past, terms, self.customer_tastes)
        active = faded(past.absences, 1)
        self.usual_size = float(np.exp(np.average(np.log(past.sizes.clip(1)), weights=active)))
        own = traits(past.sizes.clip(1) / self.usual_size, past.absences)
        self.traits = (own * (past.sizes > 0)[:, None]).astype(np.float32)

    def appeals(self) -> Iterator[tuple[str, Factors]]:
        """Each way in which items may suit the SVD's half of a taste, by name."""
        return chain(tastes.own_appeals(self.past, self.item_tastes), self._buyer_appeals.items())

    def repeat_features(self, weights: Weights) -> Iterator[tuple[str, Factors]]:
        """Each feature of the purchases, by name. They come one at a time, since together they are large."""
        past, fits = self.past, np.empty(len(self.past.items), np.float32)
        customers, items = self.customer_tastes[:, tastes.SVD], self.item_tastes[:, tastes.SVD]
        for first in range(0, len(fits), 4096):
            part = slice(first, first + 4096)
            fits[part] = np.vecdot(customers[past.customers[part]], items[past.items[part]])
        mixed = {"taste if owned": fits, "item if owned": self.item_term(weights["first"])[past.items] + 7}
        centred = {}
        for name, values in chain(sales.repeat_features(past), mixed.items()):
            yield name, (single := values.astype(np.float32, copy=False))
            if name in INTERACTING:
                centred[name] = single - np.float32(INTERACTING[name])
        for one, other in combinations_with_replacement(INTERACTING, 2):
            yield f"{one} with {other}", centred[one] * centred[other]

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

    def item_vectors(self, weights: Weights, *factors: Floats) -> Factors:
        """The items' side of a score, with the columns that `store_agent.ranking.learned` lists."""
        past, first = self.past, weights["first"]
        by_svd = np.asarray(sum(first.get(name, 0) * appeal for name, appeal in self.appeals()))
        return _columns(
            np.log(self.recent_sales + 1e-3 * past.buyers + 1e-4),
            self.item_term(weights["stranger"]),
            self.item_term(first),
            *(_mix(self.item_features, first, ending) * past.sold for ending in TRAITS[1:]),
            self._or_borrowed(by_svd, self.item_tastes[:, tastes.SVD]),
            self._or_borrowed(first.get("taste by ALS", 0) * tastes.als_appeal(past, self.item_tastes), 0),
            *factors,
        )

    def customer_vectors(self, customers: Integers | slice, *factors: Floats) -> Factors:
        """These customers' side of a score."""
        is_new = self.past.sizes[customers] == 0
        own = (part[customers] for part in (self.traits, self.customer_tastes, *factors))
        return _columns(np.zeros(len(is_new)), is_new, *own)

    def purchase_scores(self, weights: Weights) -> tuple[Factors, Factors]:
        """Each purchase's score as a repeat, and its boost beside a cart."""
        repeats = _mix(self.item_features, weights["again"], "")[self.past.items]
        carts = np.zeros_like(repeats)
        for name, values in self.repeat_features(weights):
            repeats += weights["again"].get(name, 0) * values
            carts += weights["cart"].get(name, 0) * values
        repeats[~self.past.liked] = carts[~self.past.liked] = NEVER_AGAIN
        return repeats, carts

    def ranker(self, weights: Weights, factors: tuple[Floats, Floats, Floats]) -> Ranker:
        """The arrays that score by these weights. `factors` come from `scale_factors`."""
        customer_factors, item_factors, site_factors = factors
        purchase_scores = self.purchase_scores(weights)  # first, since it needs much memory for a moment
        return_free_memory()
        items = self.item_vectors(weights, item_factors)
        sites = np.zeros((len(site_factors), items.shape[1]), np.float32)
        sites[:, STRANGER], sites[:, sites.shape[1] - site_factors.shape[1] :] = 1, site_factors
        saved = weights | {"first": weights["first"] | {"usual items": self.usual_size}}
        return Ranker(
            np.array(json.dumps(flatten(saved))),
            self.customer_vectors(slice(None), customer_factors),
            items,
            sites,
            self.item_tastes,
            *self.neighbours,
            self.pulls,
            *purchase_scores,
        )

    def _or_borrowed(self, appeal: Factors, own: Factors | int) -> Factors:
        """The appeals, with that of an item that never sold borrowed from its words and added to `own`."""
        sold = self.past.buyers > 0
        if not sold.all():
            trust = (self.past.buyers / (self.past.buyers + 20)).astype(np.float32)
            borrowed = tastes.by_words(self._terms, appeal * trust[:, None], trust, 1)
            appeal[~sold] = (borrowed + own)[~sold]
        return appeal


def _columns(*parts: Floats | Flags) -> Factors:
    return np.hstack([part if part.ndim == 2 else part[:, None] for part in parts], dtype=np.float32)


def _mix(features: Mapping[str, Floats], weights: Mapping[str, float], ending: str) -> Factors:
    total = np.zeros(next(iter(features.values())).shape, np.float32)
    for name, values in features.items():
        if weight := weights.get(name + ending):
            total += weight * values
    return total
