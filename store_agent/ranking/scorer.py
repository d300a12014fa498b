"""The scorer: turns what is known of a visitor into a query, and a query into scores and ranked items."""

from functools import cached_property

import numpy as np

from shared.arrays import NO_TIME, Factors, Flags, Floats, Integers
from shared.conditions import DAY
from shared.linalg import unit
from store_agent.model import ragged
from store_agent.model.contents import Model
from store_agent.ranking.fold_in import Folding, learn_folding, learn_spread
from store_agent.ranking.queries import NO_ITEMS, DotProduct, Query, Shortlist
from store_agent.ranking.signals.trends import arrivals, rising
from store_agent.ranking.topn.index import Boosts, Index

ONE = np.ones(1, np.float32)
"""The vector of a query to an index that holds one number for each item."""
CLICKED_WEIGHT = 0.75
REJECTED_WEIGHT = 0.15


class Scorer:
    """Scores by the dot product of factors. Items and customers are row numbers of the model.

    A list of items that is passed in must be sorted and distinct. Threads may share a scorer.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._referrer_rows: dict[int, Floats] = {}

    def visitor(
        self, customer: int | None, basket: Integers = NO_ITEMS, referrer: int | None = None
    ) -> Query:
        """Uses the first that is known of: the customer, updated by the basket; the basket; the referrer."""
        bought = NO_ITEMS if customer is None else self.model.purchases_of(customer)
        owned = np.union1d(bought, basket) if len(basket) else bought
        # Plain ALS leaves a row of zeros for someone it knew nothing about.
        if customer is not None and np.count_nonzero(row := self.liked_factors(np.array([customer]))[0]):
            if len(owned) > len(bought):
                # Only the part that purchases explain is replaced, so what browsing gave stays.
                liked = self._liked(customer)
                row = row + self.folding.row(np.union1d(liked, basket)) - self.folding.row(liked)
            return DotProduct("customer", self._factors, row, owned)
        if len(basket):
            return DotProduct("basket", self._factors, self.folding.row(owned), owned)
        if referrer is not None:
            return DotProduct("referrer", self._factors, self._referrer_row(referrer), owned)
        return DotProduct("popular", self._popular, ONE, owned)

    def top_of_each(
        self, customers: Integers, count: int, allowed: Flags, repeats: bool = False
    ) -> tuple[Integers, Factors, Flags]:
        """Each customer's top items and scores, padded with -1 and -inf, and whose lists are personal."""

        def top(index: Index, chosen: Integers, vectors: Factors) -> tuple[Integers, Factors]:
            def ask(part: slice) -> tuple[Factors, Boosts]:
                starts, purchases = ragged.take(self.model.purchase_starts, chosen[part])
                amounts = np.full(len(purchases), 0 if repeats else -np.inf, np.float32)
                return vectors[part], Boosts(starts, self.model.purchase_items[purchases], amounts)

            return index.top_of_each(len(chosen), count, allowed, ask)

        rows = self.liked_factors(customers)
        personal = np.asarray(rows.any(axis=1))
        items, scores = np.empty((len(rows), count), np.int32), np.empty((len(rows), count), np.float32)
        items[personal], scores[personal] = top(self._factors, customers[personal], rows[personal])
        others = customers[~personal]
        items[~personal], scores[~personal] = top(self._popular, others, np.tile(ONE, (len(others), 1)))
        return items, scores, personal

    def liked_factors(self, customers: Integers) -> Factors:
        """The customers' rows of factors, less the part that their badly rated purchases explain."""
        model = self.model
        rows = model.customer_factors[customers]
        for at in np.flatnonzero(self._has_dislikes[customers]).tolist():
            bought = model.purchases_of(customers[at])
            if rows[at].any():
                rows[at] += self.folding.taste(self._liked(customers[at])) - self.folding.taste(bought)
        return rows

    def contributions(self, customer: int | None, basket: Integers, item: int) -> Floats:
        """What each of `visitor(customer, basket).owned` adds to the score of `item`.

        Fold-in writes a row as a sum with one part for each purchase, so a score is such a sum too
        (as in Hu, Koren and Volinsky 2008, section 5).
        """
        query = self.visitor(customer, basket)
        if query.basis == "popular":
            return np.zeros(len(query.owned))
        liked = np.isin(query.owned, np.union1d(self._liked(customer), basket))
        added = np.zeros(len(liked))
        added[liked] = self.folding.parts(query.owned[liked]) @ self.model.item_factors[item]
        return added

    def similar(self, item: int) -> Query:
        """Scores an item by its correlation with `item` across customers, or else by popularity."""
        direction, itself = self.directions[item], np.array([item], np.int32)
        if direction.any():
            return DotProduct("item", self._likeness, direction, itself)
        return DotProduct("popular", self._popular, ONE, itself)

    def together(self, cart: Integers, customer: int | None = None) -> Query:
        """Scores an item by how well it completes this cart. Only the cart's own items count as owned."""
        if len(cart):
            return DotProduct("basket", self._factors, self.folding.row(cart), cart)
        return DotProduct("popular", self._popular, ONE, cart)

    def again(self, customer: int | None) -> Query:
        """Lists the customer's own purchases, those likeliest to be bought again first."""
        liked = self._liked(customer)
        return Shortlist("again", liked, self.visitor(customer).scores(liked))

    @cached_property
    def trending(self) -> Query:
        """Lists the items whose share of sales has risen most."""
        return Shortlist("trending", *rising(self.model))

    @cached_property
    def newest(self) -> Query:
        """Lists items from the latest to be added or first sold. A score is minus the age in days."""
        return Shortlist("new", *arrivals(self.model))

    def audience(self, item: int) -> Floats:
        """For every customer, a score of how likely they are to buy `item`."""
        return np.asarray(self.model.customer_factors @ self.model.item_factors[item])

    def search_scores(
        self,
        items: Integers,
        customer: int | None,
        seen: Integers = NO_ITEMS,
        clicked: Integers = NO_ITEMS,
        rejected: Integers = NO_ITEMS,
        recency: float = 0.0,
        half_life_days: float = 0.0,
    ) -> Floats | None:
        """How well each of `items`, in any order, suits a searcher. None if nothing is known of them.

        Rocchio's formula (1971): the profile, plus the clicked, less the rejected. The items `seen` in
        this visit have the share `recency` of the profile, and the customer's purchases the rest.
        """
        if customer is None and not (len(seen) or len(clicked) or len(rejected)):
            return None
        share = 1 if customer is None else recency if len(seen) else 0
        scores = share * self._session_scores(items, seen, customer) if share else np.zeros(len(items))
        if customer is not None:
            scores = scores + (1 - share) * self._history_scores(items, customer, half_life_days)
        for basket, weight in ((clicked, CLICKED_WEIGHT), (rejected, -REJECTED_WEIGHT)):
            if len(basket):
                gain = self._basket_scores(items, basket) - self._basket_scores(items, NO_ITEMS)
                scores = scores + weight * gain
        return scores

    def buyers_of(self, purchases: Integers) -> Integers:
        """The customer of each of these positions in `model.purchase_items`."""
        return self.model.purchase_starts.searchsorted(purchases, "right") - 1

    def warm(self) -> None:
        """Prepares now all that first use would, so that no later question waits for it."""
        for index in (self._factors, self._popular, self._likeness):
            index.warm()
        _ = self.trending, self.newest

    @cached_property
    def directions(self) -> Factors:
        """A unit row for each item: the dot product of two is the correlation of their scores."""
        return unit(self.model.item_factors @ learn_spread(self.model)).astype(np.float32)

    @cached_property
    def folding(self) -> Folding:
        """The map from a list of items to a row of customer factors."""
        return learn_folding(self.model)

    @cached_property
    def _factors(self) -> Index:
        return Index(self.model.item_factors)

    @cached_property
    def _buyer_counts(self) -> Integers:
        return np.bincount(self.model.purchase_items, minlength=len(self.model.item_ids))

    @cached_property
    def _popular(self) -> Index:
        return Index((self._buyer_counts / max(len(self.model.customer_ids), 1)).astype(np.float32)[:, None])

    @cached_property
    def _likeness(self) -> Index:
        return Index(self.directions)

    @cached_property
    def _has_dislikes(self) -> Flags:
        """Which customers have rated something badly."""
        raters = self.buyers_of(np.flatnonzero(self.model.disliked))
        return np.bincount(raters, minlength=len(self.model.customer_ids)) > 0

    def _liked(self, customer: int | None) -> Integers:
        if customer is None:
            return NO_ITEMS
        own = ragged.span(self.model.purchase_starts, customer)
        return self.model.purchase_items[own][~self.model.disliked[own]]

    def _referrer_row(self, referrer: int) -> Floats:
        if (site := referrer - len(self.model.referrer_names)) >= 0:
            return np.asarray(self.model.site_factors[site])
        if referrer not in self._referrer_rows:
            orders = ragged.span(self.model.referral_starts, referrer)
            row = self.folding.crowd(self.model.referral_items[orders], self.model.referral_counts[orders])
            self._referrer_rows[referrer] = row
        return self._referrer_rows[referrer]

    def _basket_scores(self, items: Integers, basket: Integers) -> Floats:
        return self.model.item_factors[items] @ self.folding.row(basket)

    def _session_scores(self, items: Integers, seen: Integers, customer: int | None) -> Floats:
        return self._basket_scores(items, seen)

    def _history_scores(self, items: Integers, customer: int, half_life_days: float) -> Floats:
        """By the trained row, with the part that purchases explain folded in again under decay."""
        bought, weights = self.model.purchases_of(customer), self._fading(customer, half_life_days)
        change = self.folding.taste(bought, weights) - self.folding.taste(bought)
        return np.asarray(self.model.item_factors[items] @ (self.model.customer_factors[customer] + change))

    def _fading(self, customer: int, half_life_days: float) -> Floats:
        """A weight for each purchase, by its age from the customer's latest. A badly rated one has none."""
        own = ragged.span(self.model.purchase_starts, customer)
        times, liked = self.model.purchase_times[own], 1.0 - self.model.disliked[own]
        dated = times != NO_TIME
        if not half_life_days or not dated.any():
            return liked
        ages = (float(times.max()) - np.where(dated, times, times[dated].min())) / DAY
        return np.asarray(liked * 0.5 ** (ages / max(half_life_days, 1 / DAY)))
