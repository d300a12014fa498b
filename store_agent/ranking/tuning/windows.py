"""What was bought in one period, as lists of candidates whose features come from before it."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from shared.arrays import Factors, Flags, Floats, Integers
from store_agent.model import ragged
from store_agent.model.contents import RANKER_TERMS, History, Model
from store_agent.ranking.signals.mixing import Signals
from store_agent.ranking.signals.past import Past
from store_agent.ranking.signals.tastes import ALS, RANK, SVD, als_appeal, scale_factors
from store_agent.ranking.signals.vectors import companions, taste_of
from store_agent.ranking.signals.weights import (
    ALONE,
    CUSTOMER,
    PRIORS,
    SALES,
    TABLES,
    TRAITS,
    Weights,
    column_weights,
    table_weights,
)
from store_agent.ranking.topn.index import Boosts, Index
from store_agent.ranking.topn.spreading import Neighbours
from store_agent.ranking.tuning.softmax import Lists

MAX_LISTS = 2000
ENOUGH_FIRST_PURCHASES = 40_000
"""Their candidates are the slowest to find, so a window samples no more customers than it needs."""
CANDIDATES = 200
Sources = tuple[Integers, Integers, Factors]
"""For each of some queries, the items that it starts from: as starts, items and pulls."""


class Window:
    """The lines `later`, from `cut` on, and the signals from before. Each method gives a task's lists."""

    def __init__(
        self, model: Model, terms: csr_array, cut: int, later: History, weight: float, is_last: bool
    ) -> None:
        self._later, self._weight = later, weight
        self._rng = np.random.default_rng(0)
        self._past = past = Past(model, cut)
        self.signals = Signals(past, terms, model.item_available, past.sold, carts=is_last)
        self._neighbours = Neighbours(*self.signals.neighbours, len(TABLES))
        self._neighbours.warm()
        known = later.customer >= 0
        self._bought = _ones(later.customer[known], later.item[known], past.shape)
        self._owned = past.matrix(np.ones(len(past.items)))
        self._new = self._bought > self._owned

    def first_purchases(self, weights: Weights) -> Lists:
        """Which items known customers bought for the first time."""
        signals = self.signals
        customers = self._sample(self._new, self._past.sizes > 0, ENOUGH_FIRST_PURCHASES)
        vectors, sources, found = signals.customer_vectors(customers), self._sources(customers), []
        for tried in [PRIORS] if weights["first"] == PRIORS["first"] else [PRIORS, weights]:
            found.append(self._best(signals.item_vectors(tried), vectors, sources, tried["first"])[0])
        items = _merged(*found)
        telling = _at(self._new[customers], items).any(axis=1)  # a list without a choice teaches nothing
        customers, items = customers[telling], items[telling]
        sources, tastes = self._sources(customers), signals.customer_tastes[customers]
        features: dict[str, Floats] = {}
        for name, values in signals.item_features.items():
            features |= {
                name + ending: values[items] * signals.traits[customers, at, None]
                for at, ending in enumerate(TRAITS)
            }
        features |= {name: _dots(tastes[:, SVD], appeal, items) for name, appeal in signals.appeals()}
        features["taste by ALS"] = _dots(tastes[:, ALS], als_appeal(self._past, signals.item_tastes), items)
        features |= {table: self._spread(sources, {table: 1}, items) for table in TABLES[:-1]}
        return self._lists(features, self._new[customers], items)

    def strangers(self, weights: Weights) -> Lists:
        """What guests and new customers bought, as one list."""
        later, past = self._later, self._past
        theirs = (later.customer < 0) | (past.sizes[later.customer] == 0)
        people = np.where(later.customer < 0, past.shape[0] + later.order, later.customer)[theirs]
        people = np.unique(people, return_inverse=True)[1]
        bought = _ones(people, later.item[theirs], (int(people.max(initial=0)) + 1, past.shape[1]))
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
        customers = self._sample(self._bought, past.sizes > 0)
        vectors, sources = signals.customer_vectors(customers), self._sources(customers)
        new_items, new_scores = self._best(
            signals.item_vectors(weights), vectors, sources, weights["first"], 20
        )
        purchases = self._likeliest_repeats(weights, customers)
        items = np.where(purchases >= 0, past.items[purchases], -1)
        features = {name: values[purchases] for name, values in signals.repeat_features(weights)}
        features |= {name: values[items] for name, values in signals.item_features.items()}
        own, new = (self._lists({}, self._bought[customers], listed) for listed in (items, new_items))
        return Lists(
            {name: np.pad(values, ((0, 0), (0, 1))) for name, values in features.items()},
            np.column_stack([own.chosen, new.chosen.sum(axis=1)]),
            np.column_stack([own.offsets, logsumexp(new_scores, axis=1)]),
        )

    def carts(self, weights: Weights) -> Lists:
        """The rest of an order, given one to three of its items."""
        signals, past, later = self.signals, self._past, self._later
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

        tastes, item_vectors = slice(RANKER_TERMS, None), signals.item_vectors(weights)
        cart_tastes = taste_of(cart @ signals.item_tastes)
        vectors = np.zeros((len(orders), item_vectors.shape[1]), np.float32)
        vectors[:, CUSTOMER], vectors[:, tastes] = (
            weights["cart"]["item"],
            weights["cart"]["cart's taste"] * cart_tastes,
        )
        items, _ = self._best(item_vectors, vectors, sources, weights["cart"])
        known = (customers >= 0)[:, None]
        likeliest = np.where(known, self._likeliest_repeats(weights, customers), -1)
        own = np.append(past.items, -1)[likeliest]
        items = _merged(items, np.where(_at(cart, own) > 0, -1, own))
        purchases = ragged.locate(
            past.starts, past.items, customers.clip(0).repeat(items.shape[1]), items.ravel().clip(0)
        )
        purchases = purchases.reshape(items.shape).clip(max=len(past.items) - 1)
        owned = known & (past.items[purchases] == items) & (past.customers[purchases] == customers[:, None])
        features = {name: values[purchases] * owned for name, values in signals.repeat_features(weights)}
        features |= {
            "sales": item_vectors[items, SALES],
            "item": item_vectors[items, CUSTOMER],
            "cart's taste": _dots(cart_tastes, item_vectors[:, tastes], items),
            "taste": known * _dots(signals.customer_tastes[customers], item_vectors[:, tastes], items),
            "own orders": _at(self._companions(customers, cart), items),
        }
        features |= {table: self._spread(sources, {table: 1}, items) for table in TABLES}
        return self._lists(features, contents, items)

    def joined(self, weights: Weights, customer_factors: Floats, item_factors: Floats) -> Lists:
        """First purchases again, by the parts of the store's own score and by factors from before the cut."""
        rows, columns, _ = scale_factors(self._past, customer_factors, item_factors, customer_factors[:0])
        customers = self._sample(self._new, np.asarray(customer_factors.any(axis=1)))
        vectors, sources = self.signals.customer_vectors(customers, rows), self._sources(customers)
        item_vectors = self.signals.item_vectors(weights, columns)

        def weighted(parts: Mapping[str, float]) -> Factors:
            return np.asarray(vectors * column_weights(2 * RANK, vectors.shape[1], parts))

        items = _merged(
            *(
                self._best(item_vectors, weighted(tried), sources, weights["first"])[0]
                for tried in (ALONE, {"item": 0.5, "factors": 1.0})
            )
        )
        features = {
            part: _dots(weighted({part: 1}), item_vectors, items) for part in ("item", "taste", "factors")
        }
        features["neighbours"] = self._spread(sources, weights["first"], items)
        return self._lists(features, self._new[customers], items)

    def _companions(self, customers: Integers, carts: csr_array) -> csr_array:
        lines, found = self._past.lines, []
        for row, customer in enumerate(customers.tolist()):
            own = slice(0) if customer < 0 else ragged.span(self._past.line_starts, customer)
            found.append(
                companions(lines.item[own], lines.order[own], carts.indices[ragged.span(carts.indptr, row)])
            )
        starts = ragged.starts_of(np.array([len(items) for items, _ in found]))
        items, shares = (
            np.concatenate(column) for column in zip(*found, (lines.item[:0], np.zeros(0)), strict=True)
        )
        return csr_array((shares, items, starts), carts.shape)

    def _sample(self, chosen: csr_array, eligible: Flags, enough: float = np.inf) -> Integers:
        choices = np.diff(chosen.indptr)
        rows = self._rng.permutation(np.flatnonzero(eligible & (choices > 0)))[:MAX_LISTS]
        return np.sort(rows[: np.count_nonzero(np.cumsum(choices[rows]) - choices[rows] < enough)])

    def _sources(self, customers: Integers) -> Sources:
        starts, purchases = ragged.take(self._past.starts, customers)
        return starts, self._past.items[purchases], self.signals.pulls[purchases]

    def _best(
        self,
        item_vectors: Factors,
        vectors: Factors,
        sources: Sources,
        weights: Mapping[str, float],
        count: int = CANDIDATES,
    ) -> tuple[Integers, Factors]:
        """Each query's best items that had been sold, other than its sources."""
        starts, items, pulls = sources
        sold = self._past.sold

        def ask(part: slice) -> tuple[Factors, Boosts]:
            own, places = ragged.take(starts, np.arange(len(vectors))[part])
            return vectors[part], self._neighbours.boosts(
                own, items[places], pulls[places], table_weights(weights), -np.inf
            )

        return Index(item_vectors, vectors, RANKER_TERMS).top_of_each(len(vectors), count, sold, ask)

    def _spread(self, sources: Sources, weights: Mapping[str, float], items: Integers) -> Floats:
        starts, boosted, amounts = self._neighbours.boosts(*sources, table_weights(weights), 0.0)
        return _at(csr_array((amounts, boosted, starts), (len(items), self._past.shape[1])), items)

    def _likeliest_repeats(self, weights: Weights, customers: Integers) -> Integers:
        """Each customer's purchases, as many as there are candidates, padded with -1."""
        starts, purchases = ragged.take(self._past.starts, customers.clip(0))
        scores = self.signals.purchase_scores(weights)[0][purchases]
        return np.append(purchases, -1)[ragged.best_of_each(starts, scores, CANDIDATES)]

    def _lists(self, features: Mapping[str, Floats], bought: csr_array, items: Integers) -> Lists:
        """A customer counts as the square root of the number of items that they bought."""
        weights = self._weight / np.sqrt(np.diff(bought.indptr))[:, None]
        return Lists(features, _at(bought, items) * weights, np.where(items >= 0, 0, -np.inf))


def _ones(rows: Integers, columns: Integers, shape: tuple[int, int]) -> csr_array:
    cells = np.ones(len(rows), np.float32), (rows.astype(np.int32), columns.astype(np.int32))
    return csr_array(cells, shape).sign()


def _merged(*tables: Integers) -> Integers:
    """Each row's distinct items from all the tables, padded with -1."""
    both = np.sort(np.hstack(tables))
    both[:, 1:][both[:, 1:] == both[:, :-1]] = -1
    both = np.sort(both)[:, ::-1]
    return both[:, : max(np.count_nonzero(both.max(axis=0, initial=-1) >= 0), 1)]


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
    return np.array([item_vectors[row] @ vector for vector, row in zip(vectors, items, strict=True)]).reshape(
        items.shape
    )
