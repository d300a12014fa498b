"""The classic recommenders, which the store runs on its own purchases X (customers by items)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import lu, qr
from scipy.sparse import csr_array, diags_array
from scipy.special import softmax

from shared.arrays import Floats, Integers
from shared.recipe.holdout import hide_one
from store_agent.evaluation.ranks import DotProducts, Scorer, rank
from store_agent.evaluation.split import Questions, buyers

VALIDATION_CUSTOMERS = 1000
ROUNDS = 8
TIE_BREAK = 1e-7


@dataclass(frozen=True)
class Baseline:
    label: str
    build: Callable[[csr_array, float, np.random.Generator], Scorer]
    setting: str = ""
    values: tuple[float, ...] = (0,)

    def train(self, purchases: csr_array, value: float, seed: int) -> Scorer:
        """Where the model has no opinion, as for a cold customer, the more popular item comes first."""
        scorer = self.build(purchases, value, np.random.default_rng(seed))
        fallback = TIE_BREAK * _shares(purchases)
        if isinstance(scorer, DotProducts):
            rows, items = scorer
            return DotProducts(np.pad(rows, ((0, 0), (0, 1)), constant_values=1), np.c_[items, fallback])
        return lambda customers: scorer(customers) + fallback

    def tune(self, purchases: csr_array, seed: int) -> float:
        """The value with the best MPR on purchases hidden from those given."""
        holdout = hide_one(purchases, most=VALIDATION_CUSTOMERS, seed=seed)
        questions = Questions(holdout.customers, holdout.items, holdout.training[holdout.customers])
        if len(self.values) == 1 or not len(questions):
            return self.values[0]
        return min(
            self.values,
            key=lambda v: rank(self.train(holdout.training, v, seed), questions).percentiles.mean(),
        )


def popularity(purchases: csr_array, _: float, rng: np.random.Generator) -> Scorer:
    """score(u, j) = the share of customers who bought j."""
    return DotProducts(np.ones((purchases.shape[0], 1), np.float32), _shares(purchases)[:, None])


def user_neighbours(purchases: csr_array, neighbours: float, rng: np.random.Generator) -> Scorer:
    """score(u, j) = the sum of cos(u, v) X[v, j] over the customers v who are most like u, ties included."""
    unit = _unit_rows(purchases)
    by_item = unit.T.tocsr()

    def score(customers: Integers) -> Floats:
        alike = unit[customers] @ by_item
        for customer, (start, end) in zip(customers, pairwise(alike.indptr), strict=True):
            row = alike.data[start:end]
            row[alike.indices[start:end] == customer] = 0
            if len(row) > neighbours:
                row[row < np.sort(row)[-int(neighbours)]] = 0
        alike.eliminate_zeros()
        return np.asarray((alike @ purchases).toarray())

    return score


def item_neighbours(purchases: csr_array, damping: float, rng: np.random.Generator) -> Scorer:
    """score(u, j) = the sum over u's items i of both(i, j) / (buyers(i)^0.5 buyers(j)^damping).

    A damping of 0.5 gives the cosine. The products run right to left, so no items-by-items table exists.
    """
    unit = _unit_rows(purchases.T.tocsr())
    damped = np.maximum(buyers(purchases), 1).astype(np.float32) ** -damping

    def score(customers: Integers) -> Floats:
        alike = (purchases[customers] @ unit).toarray(order="F")
        # Customer by customer, so that the scattered writes go to items, of which a few take most.
        return np.asarray((purchases.T @ alike.T).T * damped)

    return score


def truncated_svd(purchases: csr_array, width: float, rng: np.random.Generator) -> Scorer:
    """The best approximation of X at this rank: X B B', where B holds the right singular vectors."""
    concepts = _singular_vectors(purchases, int(width), rng)
    return DotProducts(purchases @ concepts, concepts)


def user_clusters(purchases: csr_array, clusters: float, rng: np.random.Generator) -> Scorer:
    """k-means by cosine, then neighbours among the centroids c: score(u, j) = sum of cos(u, c) c[j] / |c|."""
    unit = _unit_rows(purchases)
    alike = _initial_similarity(purchases, int(clusters), rng)
    for _ in range(ROUNDS):
        centroids = _unit_rows(_members(alike).T @ purchases).T.toarray(order="C")
        alike = unit @ centroids
    return DotProducts(alike, centroids)


def finite_mixture(purchases: csr_array, components: float, rng: np.random.Generator) -> Scorer:
    """Items are independent within a component c: score(u, j) = sum over c of P(c | u) P(j | c).

    Fitted by EM. Each component also counts as many average customers as a component holds on average;
    without them, one item that a component has not seen would rule it out.
    """
    count = purchases.shape[0]
    pretended = count / components
    overall = np.clip(_shares(purchases), 0.5 / count, 1 - 0.5 / count)[:, None]
    membership = _members(_initial_similarity(purchases, int(components), rng)).toarray()
    for _ in range(ROUNDS):
        sizes = membership.sum(axis=0) + pretended
        chances = np.minimum((purchases.T @ membership + pretended * overall) / sizes, 1 - 1e-6)
        unbought = np.log1p(-chances)
        evidence = purchases @ (np.log(chances) - unbought) + (unbought.sum(axis=0) + np.log(sizes))
        # The floor keeps memberships clear of subnormal numbers, which are slow to multiply.
        membership = softmax(np.maximum(evidence - evidence.max(axis=1, keepdims=True), -30), axis=1)
    return DotProducts(membership, chances)


BASELINES = {
    "popularity": Baseline("Best sellers", popularity),
    "user_neighbours": Baseline("Similar customers", user_neighbours, "neighbours", (50, 250, 1000)),
    "item_neighbours": Baseline("Similar items", item_neighbours, "damping", (0.5, 0.25, 0)),
    "svd": Baseline("Truncated SVD", truncated_svd, "rank", (1, 4, 16, 64)),
    "user_clusters": Baseline("Customer clusters", user_clusters, "clusters", (4, 16, 64)),
    "mixture": Baseline("Finite mixture", finite_mixture, "components", (4, 16, 64)),
}


def _singular_vectors(matrix: csr_array, width: int, rng: np.random.Generator) -> Floats:
    """The strongest right singular vectors, by randomised subspace iteration."""
    basis = rng.standard_normal((matrix.shape[1], width + 10), np.float32)
    for _ in range(ROUNDS // 2):
        basis = lu(matrix.T @ (matrix @ basis), permute_l=True)[0]
    basis = qr(basis, mode="economic")[0]
    reduced = matrix @ basis
    return np.asarray(basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, -width:])


def _initial_similarity(purchases: csr_array, groups: int, rng: np.random.Generator) -> Floats:
    """How alike each customer is to some random ones, in a few concepts.

    Sparse rows barely overlap, so from a random start most customers would stay where they were put.
    """
    embedded = purchases @ _singular_vectors(_unit_rows(purchases), min(groups, 16), rng)
    embedded /= np.maximum(np.linalg.norm(embedded, axis=1, keepdims=True), 1e-9)
    return np.asarray(embedded @ embedded[rng.choice(purchases.nonzero()[0], groups)].T)


def _members(alike: Floats) -> csr_array:
    """Customers by groups, with a one in the group that each is most like."""
    count = len(alike)
    return csr_array((np.ones(count, np.float32), alike.argmax(axis=1), np.arange(count + 1)), alike.shape)


def _shares(purchases: csr_array) -> Floats:
    return np.asarray(buyers(purchases) / purchases.shape[0], np.float32)


def _unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return diags_array(1 / np.where(lengths > 0, lengths, 1)) @ matrix
