"""Learns the ranker's weights from the latest periods, each predicted from the orders before it alone."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from shared.arrays import Factors, Floats, Integers
from store_agent.model import ragged
from store_agent.model.contents import RANKER_TERMS, History, Model, Ranker
from store_agent.ranking.learned import column_weights, repeat_lift, table_weights
from store_agent.ranking.mixing import Signals
from store_agent.ranking.signals.past import Past
from store_agent.ranking.signals.tastes import compress_factors
from store_agent.ranking.signals.trends import read_clock
from store_agent.ranking.signals.vectors import unit
from store_agent.ranking.softmax import Lists, fit_softmax
from store_agent.ranking.topn.index import Boosts, Index
from store_agent.ranking.topn.spreading import Neighbours
from store_agent.ranking.weights import ALONE, PRIORS, TABLES, TRAITS, Weights

EarlierFactors = Callable[[int], tuple[Floats, Floats]]
"""Trains factors for the same customers and items on what was known before a time."""

WINDOWS = 2
MIN_LINES = 200
"""A window needs this many lines, in it and before it."""
MAX_LISTS = 2000
CANDIDATES = 200
ITEM_TRUST, PAIR_TRUST = 100.0, 10.0
"""How many choices a prior counts for. All customers see the same items, so that evidence is scarcer."""


def tune(model: Model, terms: csr_array, earlier: EarlierFactors | None) -> Weights:
    """The weights of every task. Without `earlier`, the factors get none."""
    weights = PRIORS | {"joined": PRIORS["joined"] if earlier else ALONE}
    clock, times = read_clock(model.line_times), model.line_times
    firsts, strangers, window = [], [], None
    for back in range(WINDOWS, 0, -1):
        cut = int(clock.now - back * clock.period)
        inside = (times >= cut) & (times <= cut + clock.period)
        if min(np.count_nonzero(inside), np.count_nonzero(times[: model.line_starts[-2]] < cut)) >= MIN_LINES:
            window = _Window(
                model,
                terms,
                cut,
                History(*(column[inside] for column in model.history)),
                0.5 ** (back - 1),
            )
            firsts.append(window.first_purchases(weights))
            strangers.append(window.strangers(weights))
    if window is None:
        return weights

    def fit(samples: list[Lists], prior: Mapping[str, float]) -> dict[str, float]:
        of_items = {name + ending for name in window.signals.item_features for ending in TRAITS}
        trust = {name: ITEM_TRUST if name in of_items else PAIR_TRUST for name in samples[0].features}
        return fit_softmax(samples, prior, trust)

    weights["first"] = fit(firsts, weights["first"])
    weights["stranger"] = fit(strangers, weights["stranger"])
    weights["again"] = fit([window.repeats(weights)], weights["again"])
    weights["cart"] = fit([window.carts(weights)], weights["cart"])
    if earlier:
        joined = fit([window.joined(weights, *earlier(window.cut))], weights["joined"])
        weights["joined"] = joined if joined["factors"] > 0 else ALONE
    return weights


class _Window:
    """What was bought in one period, as lists of candidates with features from before it."""

    def __init__(self, model: Model, terms: csr_array, cut: int, later: History, weight: float) -> None:
        self.cut, self._later, self._weight = cut, later, weight
        self._rng = np.random.default_rng(0)
        self._past = past = Past(model, cut)
        self.signals = Signals(past, terms, model.item_available, past.sold)
        self._neighbours = Neighbours(*self.signals.neighbours, len(TABLES))
        self._neighbours.warm()
        known = later.customer >= 0
        self._bought = _ones(later.customer[known], later.item[known], past.shape)
        self._owned = past.matrix(np.ones(len(past.items)))
        self._new = self._bought > self._owned

    def first_purchases(self, weights: Weights) -> Lists:
        """Which items known customers bought for the first time."""
        signals, customers = self.signals, self._sample(self._new, self._past.sizes > 0)
        ranker = self._ranker(weights)
        sources = self._sources(customers)
        items, _ = self._best(ranker, ranker.customer_vectors[customers], sources, weights["first"])
        features: dict[str, Floats] = {}
        for name, values in signals.item_features.items():
            features |= {
                name + ending: values[items] * signals.traits[customers, at, None]
                for at, ending in enumerate(TRAITS)
            }
        for name, vectors in signals.appeals.items():
            features[name] = _dots(signals.customer_tastes[customers], vectors, items)
        features |= {table: self._spread(sources, {table: 1}, items) for table in TABLES[:-1]}
        return self._lists(features, self._new[customers], items)

    def strangers(self, weights: Weights) -> Lists:
        """What guests and new customers bought, as one list."""
        later, past = self._later, self._past
        theirs = (later.customer < 0) | (past.sizes[later.customer] == 0)
        people = np.where(later.customer < 0, past.shape[0] + later.order, later.customer)[theirs]
        people = np.unique(people, return_inverse=True)[1]
        bought = _ones(people, later.item[theirs], (people.max(initial=0) + 1, past.shape[1]))
        chosen = bought.T @ bought.sum(axis=1).clip(1) ** -0.5
        sold = np.flatnonzero(past.sold)
        items = sold[
            np.argsort(-self.signals.item_term(weights["stranger"])[sold], kind="stable")[None, :CANDIDATES]
        ]
        features = {name: values[items] for name, values in self.signals.item_features.items()}
        return Lists(features, self._weight * chosen[items], np.zeros(1))

    def repeats(self, weights: Weights) -> Lists:
        """Which of their own items customers bought again. One more candidate stands for all new items."""
        signals, past = self.signals, self._past
        customers, ranker = self._sample(self._bought, past.sizes > 0), self._ranker(weights)
        new_items, new_scores = self._best(
            ranker, ranker.customer_vectors[customers], self._sources(customers), weights["first"]
        )
        purchases = self._likeliest_repeats(ranker, customers)
        items = np.where(purchases >= 0, past.items[purchases], -1)
        features = {name: values[purchases] for name, values in signals.repeat_features.items()}
        features |= {name: values[items] for name, values in signals.item_features.items()}
        features["item"] = signals.item_term(weights["first"])[items]
        own, new = (self._lists({}, self._bought[customers], listed) for listed in (items, new_items))
        return Lists(
            {name: np.pad(values, ((0, 0), (0, 1))) for name, values in features.items()},
            np.column_stack([own.chosen, new.chosen.sum(axis=1)]),
            np.column_stack([own.offsets, logsumexp(new_scores, axis=1)]),
        )

    def carts(self, weights: Weights) -> Lists:
        """The rest of an order, given one to three of its items."""
        signals, past, later, ranker = self.signals, self._past, self._later, self._ranker(weights)
        _, first_lines, numbers = np.unique(later.order, return_index=True, return_inverse=True)
        contents = _ones(numbers, later.item, (len(first_lines), past.shape[1]))
        orders = self._sample(contents, np.diff(contents.indptr) > 1)
        contents, customers = contents[orders], later.customer[first_lines[orders]]
        rows, sizes = ragged.rows_of(contents.indptr), np.diff(contents.indptr)
        shuffled = np.argsort(rows + self._rng.random(len(rows)))
        given = shuffled[
            np.arange(len(rows)) - contents.indptr[rows] < self._rng.integers(1, sizes.clip(max=4))[rows]
        ]
        cart = _ones(rows[given], contents.indices[given], contents.shape)
        cart.data /= np.sqrt(np.diff(cart.indptr))[ragged.rows_of(cart.indptr)]
        sources = cart.indptr.astype(np.int64), cart.indices, cart.data

        tastes = slice(RANKER_TERMS, None)
        cart_tastes = unit(cart @ signals.item_tastes)
        vectors = np.zeros((len(orders), ranker.item_vectors.shape[1]), np.float32)
        vectors[:, 2], vectors[:, tastes] = (
            weights["cart"]["item"],
            weights["cart"]["cart's taste"] * cart_tastes,
        )
        items, _ = self._best(ranker, vectors, sources, weights["cart"])
        purchases = self._likeliest_repeats(ranker, customers)[:, : CANDIDATES // 2]
        own = np.where((purchases >= 0) & (customers >= 0)[:, None], past.items[purchases], -1)
        own[(own[:, :, None] == items[:, None]).any(axis=2) | (_at(cart, own) > 0)] = -1
        items = np.hstack([items, own])
        known = (customers >= 0)[:, None]
        again = _at(
            past.matrix(repeat_lift(ranker.purchase_repeats, ranker.item_vectors[past.items, 2]))[customers],
            items,
        )
        features = {
            "sales": ranker.item_vectors[items, 0],
            "item": ranker.item_vectors[items, 2],
            "cart's taste": _dots(cart_tastes, ranker.item_vectors[:, tastes], items),
            "taste": known * _dots(signals.customer_tastes[customers], ranker.item_vectors[:, tastes], items),
            "owned": known * _at(self._owned[customers], items),
            "again": known * again,
        }
        features |= {table: self._spread(sources, {table: 1}, items) for table in TABLES}
        return self._lists(features, contents, items)

    def joined(self, weights: Weights, customer_factors: Floats, item_factors: Floats) -> Lists:
        """First purchases again, by the parts of the store's own score and by factors from before the cut."""
        factors = compress_factors(self._past, customer_factors, item_factors, customer_factors[:0])
        ranker, customers = (
            self.signals.ranker(weights, factors),
            self._sample(self._new, customer_factors.any(axis=1)),
        )
        vectors, sources = ranker.customer_vectors[customers], self._sources(customers)
        items, _ = self._best(
            ranker, vectors * column_weights(ranker, weights["joined"]), sources, weights["first"]
        )
        features = {
            part: _dots(vectors * column_weights(ranker, {part: 1}), ranker.item_vectors, items)
            for part in ("item", "taste", "factors")
        }
        features["neighbours"] = self._spread(sources, weights["first"], items)
        return self._lists(features, self._new[customers], items)

    def _ranker(self, weights: Weights) -> Ranker:
        customers, items, sites = (np.zeros((rows, 0), np.float32) for rows in (*self._past.shape, 0))
        return self.signals.ranker(weights, (customers, items, sites))

    def _sample(self, chosen: csr_array, eligible: Floats) -> Integers:
        return np.sort(
            self._rng.permutation(np.flatnonzero(eligible & (np.diff(chosen.indptr) > 0)))[:MAX_LISTS]
        )

    def _sources(self, customers: Integers) -> tuple[Integers, Integers, Factors]:
        starts, purchases = ragged.take(self._past.starts, customers)
        return starts, self._past.items[purchases], self.signals.pulls[purchases]

    def _best(
        self,
        ranker: Ranker,
        vectors: Factors,
        sources: tuple[Integers, Integers, Factors],
        weights: Mapping[str, float],
    ) -> tuple[Integers, Factors]:
        """Each query's best items that had been sold, other than its sources."""
        starts, items, pulls = sources
        sold = self._past.sold

        def ask(part: slice) -> tuple[Factors, Boosts]:
            own, places = ragged.take(starts, np.arange(len(vectors))[part])
            return vectors[part], self._neighbours.boosts(
                own, items[places], pulls[places], table_weights(weights), -np.inf
            )

        return Index(ranker.item_vectors, ranker.item_vectors[:, 2]).top_of_each(
            len(vectors), CANDIDATES, sold, ask
        )

    def _spread(
        self, sources: tuple[Integers, Integers, Factors], weights: Mapping[str, float], items: Integers
    ) -> Floats:
        starts, boosted, amounts = self._neighbours.boosts(*sources, table_weights(weights), 0.0)
        return _at(csr_array((amounts, boosted, starts), (len(items), self._past.shape[1])), items)

    def _likeliest_repeats(self, ranker: Ranker, customers: Integers) -> Integers:
        """Each customer's purchases, as many as there are candidates, padded with -1."""
        starts, purchases = ragged.take(self._past.starts, customers.clip(0))
        return np.append(purchases, -1)[
            ragged.best_of_each(starts, ranker.purchase_repeats[purchases], CANDIDATES)
        ]

    def _lists(self, features: Mapping[str, Floats], bought: csr_array, items: Integers) -> Lists:
        """A customer counts as the square root of the number of items that they bought."""
        weights = self._weight / np.sqrt(np.diff(bought.indptr))[:, None]
        return Lists(features, _at(bought, items) * weights, np.where(items >= 0, 0, -np.inf))


def _ones(rows: Integers, columns: Integers, shape: tuple[int, int]) -> csr_array:
    cells = np.ones(len(rows), np.float32), (rows.astype(np.int32), columns.astype(np.int32))
    return csr_array(cells, shape).sign()


def _at(table: csr_array, columns: Integers) -> Floats:
    """Each row's values at its own columns, and 0 at column -1."""
    found, row_values = np.zeros(columns.shape, np.float32), np.zeros(table.shape[1] + 1, np.float32)
    for row, wanted in enumerate(columns):
        cells = ragged.span(table.indptr, row)
        np.add.at(row_values, table.indices[cells], table.data[cells].astype(np.float32))
        found[row] = row_values[wanted]
        row_values[table.indices[cells]] = 0
    return found


def _dots(vectors: Factors, item_vectors: Factors, items: Integers) -> Floats:
    item_vectors = np.ascontiguousarray(item_vectors)
    return np.array(
        [item_vectors.take(row, axis=0) @ vector for vector, row in zip(vectors, items, strict=True)]
    ).reshape(items.shape)
