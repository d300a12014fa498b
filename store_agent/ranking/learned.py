"""Scores by the learned ranker: one dot product, plus boosts for the neighbours of a visitor's own items.

A vector has these columns. docs/method/ranking.md gives the method.

    best sellers | stranger | customer, by activity, by presence | tastes | the joined factors

The *pull* of a visitor's item is its weight in their taste. A *table* holds one kind of neighbours.
"""

import json
from functools import cache, cached_property

import numpy as np

from shared.arrays import Factors, Flags, Floats, Integers
from shared.linalg import unit
from store_agent.model import ragged
from store_agent.model.contents import RANKER_TERMS, Model
from store_agent.ranking.queries import NO_ITEMS, Basis, DotProduct, Query, Shortlist, merge, union
from store_agent.ranking.scorer import ONE, Scorer
from store_agent.ranking.signals.trends import read_clock
from store_agent.ranking.signals.vectors import companions, taste_lengths, taste_of, traits
from store_agent.ranking.signals.weights import (
    CUSTOMER,
    SALES,
    STRANGER,
    TABLES,
    column_weights,
    table_weights,
    unflatten,
)
from store_agent.ranking.topn.index import NO_BOOSTS, Boosts, Index
from store_agent.ranking.topn.spreading import Neighbours

BASKET_SHARE = 0.4
"""The least share of a customer's pull that goes to their basket."""
SIMILAR_WORDS = 0.25
"""The weight of shared words among similar items, against a correlation of factors."""
PRIOR_ORDERS = 25
"""A referrer with this many orders is trusted half."""


class LearnedScorer(Scorer):
    """The scorer of a model that has a ranker. A score is the logarithm of a rate of buying."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        assert model.ranker
        self._ranker = ranker = model.ranker
        weights = unflatten(json.loads(ranker.weights_json.item()))
        self._cart, usual_size = weights["cart"], max(weights["first"].get("usual items", 1), 1)
        self._traits = cache(lambda size: traits(max(size, 1) / usual_size, 0))
        self._column_weights = column_weights(
            ranker.item_tastes.shape[1], ranker.item_vectors.shape[1], weights["joined"]
        )
        self._table_weights = table_weights(weights["first"]) * weights["joined"].get("neighbours", 0)
        self._tastes = slice(RANKER_TERMS, RANKER_TERMS + ranker.item_tastes.shape[1])
        typical = ranker.customer_vectors[:: len(ranker.customer_vectors) // 500 + 1] * self._column_weights
        self._index = Index(ranker.item_vectors, typical, RANKER_TERMS)
        self._neighbours = Neighbours(
            ranker.neighbour_starts, ranker.neighbour_items, ranker.neighbour_strengths, len(TABLES)
        )
        self._referrers: dict[int, tuple[Floats, Boosts]] = {}

    def visitor(
        self, customer: int | None, basket: Integers = NO_ITEMS, referrer: int | None = None
    ) -> Query:
        """See `Scorer`. A basket counts as the visitor's latest purchases."""
        if len(basket):
            return self._shopper(customer, *self._pulls(customer, basket))
        if customer is not None and self._knows(customer):
            vector, (bought, pulls) = self._vectors(customer), self._pulls(customer, NO_ITEMS)
            boosts = self._boosts(bought, pulls, self._table_weights)
            return DotProduct("customer", self._index, vector, bought, boosts, self._repeats(customer))
        if referrer is not None:
            vector, boosts = self._referrer(referrer)
            return DotProduct("referrer", self._index, vector, NO_ITEMS, boosts)
        return DotProduct("popular", self._index, self._one_hot(STRANGER), NO_ITEMS)

    def top_of_each(
        self, customers: Integers, count: int, allowed: Flags, repeats: bool = False
    ) -> tuple[Integers, Factors, Flags]:
        """See `Scorer`."""
        model, ranker = self.model, self._ranker

        def ask(part: slice) -> tuple[Factors, Boosts]:
            starts, purchases = ragged.take(model.purchase_starts, customers[part])
            sources = model.purchase_items[purchases], ranker.purchase_pulls[purchases]
            return vectors[part], self._neighbours.boosts(starts, *sources, self._table_weights, -np.inf)

        vectors = self._vectors(customers)
        personal = np.asarray(vectors[:, CUSTOMER:].any(axis=1))
        vectors[~personal] = self._one_hot(STRANGER)
        found = self._index.top_of_each(len(customers), count, allowed, ask)
        if repeats:
            found = merge(found, self._top_repeats(customers, count, allowed), count)
        return *found, personal

    def contributions(self, customer: int | None, basket: Integers, item: int) -> Floats:
        """See `Scorer`. The taste's part and each table's are shared out among the items that gave them."""
        owned, pulls = self._pulls(customer, basket)
        ranker, repeats = self._ranker, self._repeats(customer)
        if repeats and item in repeats.items:  # it is its own reason
            return np.where(owned == item, repeats.scores(owned) - ranker.item_vectors[item, CUSTOMER], 0)
        tastes = ranker.item_tastes[owned] * pulls[:, None]
        appeal = (ranker.item_vectors[item] * self._column_weights)[self._tastes]
        added = np.asarray(tastes @ (appeal / taste_lengths(tastes.sum(axis=0))), np.float64)
        parts = self._neighbours.parts(owned, pulls, item)
        for weight, part, total in zip(self._table_weights, parts, parts.sum(axis=1), strict=True):
            if total:
                added += weight * np.log1p(total) * part / total
        return added

    def similar(self, item: int) -> Query:
        """See `Scorer`. Items that share words with it get a boost."""
        query = super().similar(item)
        alike, strengths = self._neighbours.of(item, TABLES.index("same words"))
        if isinstance(query, DotProduct):
            query.boosts = Boosts.of_one((alike, SIMILAR_WORDS * np.log1p(strengths)))
        return query

    def together(self, cart: Integers, customer: int | None = None) -> Query:
        """See `Scorer`."""
        if not len(cart):
            return self.visitor(None)
        ranker, weight = self._ranker, self._cart.get
        pulls = unit(np.ones(len(cart), np.float32))
        vector = weight("sales", 0) * self._one_hot(SALES) + weight("item", 0) * self._one_hot(CUSTOMER)
        vector[self._tastes] = weight("cart's taste", 0) * taste_of(pulls @ ranker.item_tastes[cart])
        boosts = self._boosts(cart, pulls, table_weights(self._cart))
        if customer is not None:
            own = ragged.span(self.model.purchase_starts, customer)
            bought = self.model.purchase_items[own]
            vector[self._tastes] += weight("taste", 0) * ranker.customer_vectors[customer, self._tastes]
            lines = ragged.span(self.model.line_starts, customer)
            along, shares = companions(self.model.line_items[lines], self.model.line_orders[lines], cart)
            boosts = Boosts.of_one(
                (boosts.items, boosts.amounts),
                (bought, ranker.purchase_carts[own]),
                (along, weight("own orders", 0) * shares),
            )
        return DotProduct("basket", self._index, vector, cart, boosts)

    def again(self, customer: int | None) -> Query:
        """See `Scorer`."""
        liked, repeats = self._liked(customer), self._repeats(customer)
        return Shortlist("again", liked, repeats.scores(liked) if repeats else np.zeros(0))

    def audience(self, item: int) -> Floats:
        """See `Scorer`. The score is the customer's for the item, plus the logarithm of how much they buy."""
        model, ranker = self.model, self._ranker
        scores = ranker.customer_vectors @ (ranker.item_vectors[item] * self._column_weights)
        sources, tables, strengths = self._neighbours.leading_to(item)
        columns = np.zeros((len(model.item_ids), len(TABLES)), np.float32)
        columns[sources, tables] = strengths
        related = np.zeros(len(columns), bool)
        related[sources] = related[item] = True
        purchases = np.flatnonzero(related[model.purchase_items])
        buyers, items = self.buyers_of(purchases), model.purchase_items[purchases]
        for table in np.flatnonzero(self._table_weights):
            sums = np.bincount(buyers, ranker.purchase_pulls[purchases] * columns[items, table], len(scores))
            scores += self._table_weights[table] * np.log1p(sums)
        scores[buyers[items == item]] = ranker.purchase_repeats[purchases[items == item]]
        return np.asarray(scores + self._activity)

    def warm(self) -> None:
        """See `Scorer`."""
        for part in (self._index, self._likeness, self._neighbours):
            part.warm()
        self._boosts(NO_ITEMS, np.zeros(0, np.float32), self._table_weights)
        _ = self.trending, self.newest, self._activity, self._buyer_counts, self.model.disliked

    @cached_property
    def _activity(self) -> Floats:
        """The logarithm of each customer's recent number of lines."""
        lines, known = self.model.history, self.model.line_starts[-2]
        recent = np.exp2(-read_clock(lines.time).ages(lines.time[:known]).clip(max=100) / 2)
        totals = np.bincount(lines.customer[:known], recent, len(self.model.customer_ids))
        return np.asarray(np.log(totals + 0.3))

    def _one_hot(self, column: int) -> Factors:
        vector = np.zeros(len(self._column_weights), np.float32)
        vector[column] = 1
        return vector

    def _vectors(self, customers: Integers | int) -> Factors:
        return np.asarray(self._ranker.customer_vectors[customers] * self._column_weights)

    def _knows(self, customer: int | None) -> bool:
        return customer is not None and bool(np.count_nonzero(self._vectors(customer)[CUSTOMER:]))

    def _boosts(self, items: Integers, pulls: Factors, weights: Floats) -> Boosts:
        return self._neighbours.boosts(np.array([0, len(items)]), items, pulls, weights, 0.0)

    def _pulls(self, customer: int | None, basket: Integers) -> tuple[Integers, Factors]:
        """The sorted items of a customer and a basket together, and the pull of each."""
        own = slice(0) if customer is None else ragged.span(self.model.purchase_starts, customer)
        bought, pulls = self.model.purchase_items[own], self._ranker.purchase_pulls[own]
        if not len(basket):
            return bought, pulls
        owned = union(bought, basket)
        share = max(BASKET_SHARE, len(basket) / len(owned))
        squares = np.zeros(len(owned), np.float32)
        squares[owned.searchsorted(bought)] = (1 - share) * pulls**2
        squares[owned.searchsorted(basket)] += share / len(basket)
        return owned, unit(np.sqrt(squares))

    def _shopper(self, customer: int | None, items: Integers, pulls: Factors) -> DotProduct:
        """The query of someone who is in the shop now. What browsing gave a customer stays."""
        vector = (
            self._one_hot(CUSTOMER) if customer is None else self._ranker.customer_vectors[customer].copy()
        )
        vector[STRANGER], vector[CUSTOMER:RANKER_TERMS] = 0, self._traits(len(items))
        vector[self._tastes] = taste_of(pulls @ self._ranker.item_tastes.take(items, 0))
        vector *= self._column_weights
        basis: Basis = "customer" if self._knows(customer) else "basket"
        boosts = self._boosts(items, pulls, self._table_weights)
        return DotProduct(basis, self._index, vector, items, boosts, self._repeats(customer))

    def _repeats(self, customer: int | None) -> Shortlist | None:
        if customer is None:
            return None
        own = ragged.span(self.model.purchase_starts, customer)
        return Shortlist("again", self.model.purchase_items[own], self._ranker.purchase_repeats[own])

    def _top_repeats(self, customers: Integers, count: int, allowed: Flags) -> tuple[Integers, Factors]:
        """The best allowed purchases of each customer, padded with -1 and -inf."""
        starts, purchases = ragged.take(self.model.purchase_starts, customers)
        items = self.model.purchase_items[purchases]
        scores = np.where(allowed[items], self._ranker.purchase_repeats[purchases], -np.inf)
        best = ragged.best_of_each(starts, scores, count)
        items, scores = np.append(items, np.int32(-1))[best], np.append(scores, np.float32(-np.inf))[best]
        return np.where(scores > -np.inf, items, -1), scores

    def _basket_scores(self, items: Integers, basket: Integers) -> Floats:
        return self._shopper(None, *self._pulls(None, basket)).scores(items)

    def _session_scores(self, items: Integers, seen: Integers, customer: int | None) -> Floats:
        return self.together(seen, customer).scores(items)

    def _history_scores(self, items: Integers, customer: int, half_life_days: float) -> Floats:
        bought, pulls = self._pulls(customer, NO_ITEMS)
        pulls = unit(pulls * self._fading(customer, half_life_days)).astype(np.float32)
        return self._shopper(customer, bought, pulls).scores(items)

    def _referrer(self, referrer: int) -> tuple[Floats, Boosts]:
        """A stranger's vector, moved towards the site's visitors or towards what was ordered from there."""
        model = self.model
        if (site := referrer - len(model.referrer_names)) >= 0:
            return self._ranker.site_vectors[site], NO_BOOSTS
        if referrer not in self._referrers:
            orders = ragged.span(model.referral_starts, referrer)
            items, counts = model.referral_items[orders], model.referral_counts[orders]
            vector = self._one_hot(STRANGER)
            taste = 2 * counts @ self._ranker.item_tastes[items] / (counts.sum() + PRIOR_ORDERS)
            vector[self._tastes] = taste / taste_lengths(taste).clip(1)
            expected = counts.sum() * self._buyer_counts[items] / max(len(model.purchase_items), 1)
            most = np.argsort(-counts, kind="stable")[:1000]
            boosts = Boosts.of_one((items[most], np.log((counts + 2) / (expected + 2))[most]))
            self._referrers[referrer] = vector, boosts
        return self._referrers[referrer]


class BestSellers(Scorer):
    """The scorer of a ranker without weights. It knows nobody, and what is popular is what sold lately."""

    def visitor(
        self, customer: int | None, basket: Integers = NO_ITEMS, referrer: int | None = None
    ) -> Query:
        """See `Scorer`."""
        return DotProduct("popular", self._popular, ONE, np.union1d(super().visitor(customer).owned, basket))

    def together(self, cart: Integers, customer: int | None = None) -> Query:
        """See `Scorer`."""
        return self.visitor(None, cart)

    def liked_factors(self, customers: Integers) -> Factors:
        """See `Scorer`."""
        return np.zeros((len(customers), self.model.item_factors.shape[1]), np.float32)

    def search_scores(self, *_: object, **__: object) -> None:
        """See `Scorer`."""

    @cached_property
    def _popular(self) -> Index:
        assert self.model.ranker
        return Index(self.model.ranker.item_vectors[:, [SALES]])
