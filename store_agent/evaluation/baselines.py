"""The classic recommenders, which the store runs on its own purchases X (customers by items)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from shared.arrays import NO_TIME, Floats, Integers
from shared.conditions import DAY
from shared.linalg import subspace_iteration, unit, unit_rows
from shared.progress import Progress
from shared.recipe.holdout import hide_one
from store_agent.evaluation.metrics import hits
from store_agent.evaluation.options import EvaluationOptions
from store_agent.evaluation.ranks import DotProducts, Recommender, rank
from store_agent.evaluation.split import Questions, Split, buyers, split_by_date
from store_agent.orders.history import Orders
from store_agent.searching.index import TextIndex
from store_agent.searching.profiles import search_by_profile

VALIDATION_CUSTOMERS = 1000
ROUNDS = 8
TIE_BREAK = 1e-7
HALF_LIFE_DAYS = (28, 1, 7, 112, 448)


@dataclass(frozen=True)
class Baseline:
    """A recommender, and the values that its one setting is tuned over."""

    build: Callable[[csr_array, float, np.random.Generator], Recommender]
    setting: str = ""
    values: tuple[float, ...] = (0,)

    def train(self, purchases: csr_array, value: float, seed: int) -> Recommender:
        """Where the model has no opinion, as for a cold customer, the more popular item comes first."""
        recommender = self.build(purchases, value, np.random.default_rng(seed))
        fallback = TIE_BREAK * _shares(purchases)
        if isinstance(recommender, DotProducts):
            rows, items = recommender
            return DotProducts(np.pad(rows, ((0, 0), (0, 1)), constant_values=1), np.c_[items, fallback])
        assert callable(recommender)
        return lambda customers: recommender(customers) + fallback

    def tune(self, purchases: csr_array, seed: int) -> float:
        """The value with the best NDCG, over the whole ranking, on purchases hidden from those given."""
        holdout = hide_one(purchases, most=VALIDATION_CUSTOMERS, seed=seed)
        questions = Questions(holdout.customers, holdout.items, holdout.training[holdout.customers])
        if len(self.values) == 1 or not len(questions):
            return self.values[0]
        ranks = {value: rank(self.train(holdout.training, value, seed), questions) for value in self.values}
        return max(ranks, key=lambda value: np.mean(1 / np.log2(2 + ranks[value].ahead)))


def popularity(purchases: csr_array, _: float, rng: np.random.Generator) -> Recommender:
    """score(u, j) = the share of customers who bought j."""
    return DotProducts(np.ones((purchases.shape[0], 1), np.float32), _shares(purchases)[:, None])


def user_neighbours(purchases: csr_array, neighbours: float, rng: np.random.Generator) -> Recommender:
    """score(u, j) = the sum of cos(u, v) X[v, j] over the customers v who are most like u, ties included."""
    normalised = unit_rows(purchases)
    by_item = normalised.T.tocsr()

    def score(customers: Integers) -> Floats:
        alike = normalised[customers] @ by_item
        for customer, (start, end) in zip(customers, pairwise(alike.indptr), strict=True):
            row = alike.data[start:end]
            row[alike.indices[start:end] == customer] = 0
            if len(row) > neighbours:
                row[row < np.sort(row)[-int(neighbours)]] = 0
        alike.eliminate_zeros()
        return np.asarray((alike @ purchases).toarray())

    return score


def item_neighbours(purchases: csr_array, damping: float, rng: np.random.Generator) -> Recommender:
    """score(u, j) = the sum over u's items i of both(i, j) / (buyers(i)^0.5 buyers(j)^damping).

    A damping of 0.5 gives the cosine. The products run right to left, so no items-by-items table exists.
    """
    normalised = unit_rows(purchases.T.tocsr())
    damped = np.maximum(buyers(purchases), 1).astype(np.float32) ** -damping

    def score(customers: Integers) -> Floats:
        alike = (purchases[customers] @ normalised).toarray(order="F")
        # Customer by customer, so that the scattered writes go to items, of which a few take most.
        return np.asarray((purchases.T @ alike.T).T * damped)

    return score


def truncated_svd(purchases: csr_array, width: float, rng: np.random.Generator) -> Recommender:
    """The best approximation of X at this rank: X B B', where B holds the right singular vectors."""
    concepts = _singular_vectors(purchases, int(width), rng)
    return DotProducts(purchases @ concepts, concepts)


def user_clusters(purchases: csr_array, clusters: float, rng: np.random.Generator) -> Recommender:
    """k-means by cosine, then neighbours among the centroids c: score(u, j) = sum of cos(u, c) c[j] / |c|."""
    normalised = unit_rows(purchases)
    alike = _initial_similarity(purchases, int(clusters), rng)
    for _ in range(ROUNDS):
        centroids = unit_rows(_members(alike).T @ purchases).T.toarray(order="C")
        alike = normalised @ centroids
    return DotProducts(alike, centroids)


def finite_mixture(purchases: csr_array, components: float, rng: np.random.Generator) -> Recommender:
    """Items are independent within a component c: score(u, j) = sum over c of P(c | u) P(j | c).

    Fitted by EM. Each component also counts as many average customers as a component holds on average;
    without them, one item that a component has not seen would rule it out.
    """
    count = purchases.shape[0]
    prior_size = count / components
    overall = np.clip(_shares(purchases), 0.5 / count, 1 - 0.5 / count)[:, None]
    membership = _members(_initial_similarity(purchases, int(components), rng)).toarray()
    for _ in range(ROUNDS):
        sizes = membership.sum(axis=0) + prior_size
        chances = np.minimum((purchases.T @ membership + prior_size * overall) / sizes, 1 - 1e-6)
        unbought = np.log1p(-chances)
        evidence = purchases @ (np.log(chances) - unbought) + (unbought.sum(axis=0) + np.log(sizes))
        # The floor keeps memberships clear of subnormal numbers, which are slow to multiply.
        membership = softmax(np.maximum(evidence - evidence.max(axis=1, keepdims=True), -30), axis=1)
    return DotProducts(membership, chances)


BASELINES = {
    "popularity": Baseline(popularity),
    "user_neighbours": Baseline(user_neighbours, "neighbours", (50, 250, 1000)),
    "item_neighbours": Baseline(item_neighbours, "damping", (0.5, 0.25, 0)),
    "svd": Baseline(truncated_svd, "rank", (1, 4, 16, 64)),
    "user_clusters": Baseline(user_clusters, "clusters", (4, 16, 64)),
    "mixture": Baseline(finite_mixture, "components", (4, 16, 64)),
}


def recent_best_sellers(sales: csr_array) -> Recommender:
    """score(u, j) = the sales of j, each faded with its age."""
    return DotProducts(np.ones((sales.shape[0], 1), np.float32), sales.sum(axis=0)[:, None])


def buy_again(sales: csr_array) -> Recommender:
    """score(u, j) = u's own faded purchases of j. Recent best sellers fill the rest of the list."""
    totals = sales.sum(axis=0)
    return lambda customers: sales[customers].toarray() + TIE_BREAK * totals / totals.max()


BY_DATE = {"recent": recent_best_sellers, "again": buy_again}
"""The baselines that know time. Each takes faded sales: customers, then all guests as one, by items."""


def train_by_date(
    name: str, orders: Orders, options: EvaluationOptions, *, repeats: bool
) -> tuple[Recommender, dict[str, Any]]:
    """One of `BY_DATE`, with the half-life that does best on the latest tenth of `orders`."""

    def train(visible: Orders, half_life: int) -> Recommender:
        lines, (customers, items) = visible.lines, visible.purchases.shape
        days = np.where(lines.time == NO_TIME, np.inf, (float(lines.time[-1]) - lines.time) / DAY)
        weights = np.maximum(0.5 ** (days / half_life), 1e-6).astype(np.float32)
        cells = weights, (lines.customer % (customers + 1), lines.item)
        return BY_DATE[name](csr_array(cells, (customers + 1, items)))

    best = HALF_LIFE_DAYS[0]
    if trial := split_by_date(orders, options, repeats=repeats):
        lists = {
            days: rank(train(trial.visible, days), trial.questions, options.k).lists
            for days in HALF_LIFE_DAYS
        }
        best = max(lists, key=lambda days: hits(lists[days], trial.hidden).sum())
    return train(orders, best), {"half_life_days": best}


def search_by_terms(orders: Orders) -> Recommender:
    """score(u, j) = the BM25 score of j for the terms that are most characteristic of u's items."""
    index = TextIndex((orders.catalog.titles.tolist(), orders.catalog.categories.tolist()))
    purchases, fallback = orders.purchases, 1e3 * TIE_BREAK * _shares(orders.purchases)
    owned = np.split(purchases.indices, purchases.indptr[1:-1])
    return lambda customers: np.array([search_by_profile(index, owned[u]) for u in customers]) + fallback


def train_baselines(
    orders: Orders, test: Split, options: EvaluationOptions, progress: Progress
) -> Iterator[tuple[str, Recommender, dict[str, Any]]]:
    """Each baseline that suits the test, tuned on `orders`: its name, its model and its setting."""
    for done, (name, baseline) in enumerate(BASELINES.items()):
        progress("Running the simple methods", done / len(BASELINES))
        value = baseline.tune(orders.purchases, options.seed)
        setting = {baseline.setting: value} if baseline.setting else {}
        yield name, baseline.train(orders.purchases, value, options.seed), setting
    if any(orders.catalog.titles):
        yield "search", search_by_terms(orders), {}
    if test.cut is not None:
        yield "recent", *train_by_date("recent", orders, options, repeats=False)


def _singular_vectors(matrix: csr_array, width: int, rng: np.random.Generator) -> Floats:
    """The strongest right singular vectors. Ten more are carried along, so that these converge sooner."""
    start = rng.standard_normal((matrix.shape[1], width + 10), np.float32)
    axes, _ = subspace_iteration(lambda axes: matrix.T @ (matrix @ axes), start, rounds=5, floor=1e-6)
    return axes[:, :width]


def _initial_similarity(purchases: csr_array, groups: int, rng: np.random.Generator) -> Floats:
    """How alike each customer is to some random ones, in a few concepts.

    Sparse rows barely overlap, so from a random start most customers would stay where they were put.
    """
    embedded = unit(purchases @ _singular_vectors(unit_rows(purchases), min(groups, 16), rng))
    return np.asarray(embedded @ embedded[rng.choice(purchases.nonzero()[0], groups)].T)


def _members(alike: Floats) -> csr_array:
    """Customers by groups, with a one in the group that each is most like."""
    count = len(alike)
    return csr_array((np.ones(count, np.float32), alike.argmax(axis=1), np.arange(count + 1)), alike.shape)


def _shares(purchases: csr_array) -> Floats:
    return np.asarray(buyers(purchases) / purchases.shape[0], np.float32)
