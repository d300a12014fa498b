"""Low-rank signals: a vector of taste for each customer, and several to match it for each item.

A taste has two halves. The SVD's suits shops whose customers buy much, and ALS's those where they buy little.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Floats, Integers
from shared.linalg import subspace_iteration, unit
from shared.recipe.expansion import expand
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Plan, TrainOptions
from store_agent.ranking.signals.past import Past, faded

RANK = 32
SVD, ALS = slice(RANK), slice(RANK, 2 * RANK)
"""The halves of a taste."""
ALS_SETTINGS = Settings(confidence=1.5)


def pulls_of(past: Past) -> Factors:
    """How much each purchase says about its customer's next one. A customer's pulls have length 1.

    A purchase counts more if it was repeated or is among their latest, and nothing if it was rated badly.
    """
    age = past.last_ages - past.absences[past.customers]
    later_lines = past.line_starts[1:][past.customers] - 1 - past.last_lines

    def normalised(pulls: Floats) -> Floats:
        return np.asarray(pulls / np.sqrt(past.per_customer(pulls**2) + 1e-12)[past.customers])

    lasting = normalised(past.liked * np.sqrt(past.counts) / (1 + age / 8))
    latest = normalised(past.liked / (1 + age / 0.3) / (1 + later_lines / 10))
    return normalised(lasting + 0.5 * latest).astype(np.float32)


def embed_items(past: Past, terms: csr_array) -> Factors:
    """Each item's taste."""
    return np.hstack([_by_svd(past, terms), _by_als(past)])


def _by_svd(past: Past, terms: csr_array) -> Factors:
    """Each item's row of the leading singular vectors. An item with few buyers leans on its words.

    The purchases are scaled up for repeats, and down for busy customers, popular items and age.
    """
    sizes, buyers = past.sizes[past.customers] + 3.0, past.buyers[past.items] + 5.0
    bought = past.matrix(past.liked * np.sqrt(past.counts / sizes / (1 + past.last_ages / 8)) / buyers**0.3)
    vectors = np.random.default_rng(0).standard_normal((past.shape[1], RANK + 8), np.float32)
    vectors, _ = subspace_iteration(lambda axes: bought.T @ (bought @ axes), vectors, 6, 1e-6)
    trust = (past.buyers / (past.buyers + 3)).astype(np.float32)[:, None]
    vectors = _centred(past, unit(vectors[:, :RANK])) * trust
    return np.asarray(vectors + (1 - trust) * by_words(terms, vectors, trust[:, 0], 2))


def _by_als(past: Past) -> Factors:
    """The direction of each item's row in a one-class factorisation, or zero if nobody has liked it."""
    items = past.buyers > 0
    liked = past.matrix(past.liked)[past.sizes > 0][:, items]
    liked.eliminate_zeros()
    vectors = np.zeros((len(items), RANK), np.float32)
    if liked.nnz:
        plan = Plan.of(TrainOptions(factors=RANK), liked, seed=0)
        vectors[items] = unit(expand(plan, {}, liked, ALS_SETTINGS, None)[1])
    return vectors


def _centred(past: Past, vectors: Factors) -> Factors:
    """Items' vectors, less that of the average purchase."""
    return np.asarray(vectors - (past.buyers / past.buyers.sum()).astype(np.float32) @ vectors)


def buyer_appeals(past: Past, terms: csr_array, customers: Factors) -> dict[str, Factors]:
    """For each item, vectors whose dot product with the SVD's half of a taste says how well it suits."""
    customers = np.ascontiguousarray(customers[:, SVD])
    buyers = buyer_means(past, customers, np.inf)
    return {
        "taste of buyers": buyers,
        "taste of recent buyers": buyer_means(past, customers, 1),
        "taste of words": by_words(
            terms, buyers * (past.buyers + 5).astype(np.float32)[:, None], past.buyers, 20
        ),
    }


def own_appeals(past: Past, items: Factors) -> Iterator[tuple[str, Factors]]:
    """More such vectors, from the item's own taste. They are quick to make and too large to keep."""
    items = items[:, SVD]
    yield "taste", items
    yield "broad taste", items * (np.arange(RANK) < RANK // 4)
    yield "taste if young", items * faded(past.first_sales, 0.5).astype(np.float32)[:, None]


def als_appeal(past: Past, items: Factors) -> Factors:
    """The one such vector for the other half."""
    return np.asarray(_centred(past, items[:, ALS]) * items[:, ALS].any(axis=1, keepdims=True))


def buyer_means(past: Past, customers: Factors, half_life: float) -> Factors:
    """How each item's buyers' mean vector differs from that of all purchases. Few buyers say little."""
    buyers = past.matrix(past.liked * faded(past.first_ages, half_life)).T
    sums, counts = buyers @ customers, buyers.sum(axis=1)[:, None]
    return np.asarray((sums - counts * (sums.sum(axis=0) / (counts.sum() or 1))) / (counts + 5))


def by_words(terms: csr_array, sums: Factors, counts: Floats | Integers, prior: float) -> Factors:
    """For each item, the mean over its terms of the mean vector of all items that have the term."""
    has_term = terms.sign().T
    means = (has_term @ sums) / (has_term @ counts + prior).astype(np.float32)[:, None]
    return np.asarray(terms.power(2) @ means)


def scale_factors(
    past: Past, customers: Floats, items: Floats, sites: Floats
) -> tuple[Floats, Floats, Floats]:
    """Rows of customers, items and sites, scaled so that the personal part of a score varies by 1."""
    known, learnt = np.asarray(customers.any(axis=1)), np.asarray(items.any(axis=1))
    if not (known.any() and past.buyers[learnt].any()):
        return customers[:, :0], items[:, :0], sites[:, :0]
    centre = customers[known].mean(axis=0)
    rows, columns = (
        (customers - centre) * known[:, None],
        (items - items[past.buyers > 0].mean(axis=0)) * learnt[:, None],
    )
    sold = columns[past.buyers > 0]
    spread = np.sqrt(abs(((rows.T @ rows) * (sold.T @ sold)).sum()) / known.sum() / len(sold)) or 1
    # The fewer purchases there are to go on, the more the factors have to say.
    rows = customers + rows * (1.5 / (1 + past.sizes))[:, None]
    return rows, columns / spread, sites - centre
