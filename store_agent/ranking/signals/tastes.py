"""Low-rank signals: a unit vector of taste for each customer, and several to match it for each item."""

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Floats
from shared.factorization import factorize
from store_agent.ranking.signals.past import Past, faded
from store_agent.ranking.signals.vectors import unit

TASTES = 64
FACTOR_COLUMNS = 48


def pulls_of(past: Past) -> Factors:
    """How much each purchase says about its customer's next one. A customer's pulls have length 1.

    A purchase counts more if it was repeated or is among their latest, and nothing if it was rated badly.
    """
    age = past.last_ages - past.absences[past.customers]
    later_lines = past.line_starts[1:][past.customers] - 1 - past.last_lines

    def normalised(pulls: Floats) -> Floats:
        return pulls / np.sqrt(past.per_customer(pulls**2) + 1e-12)[past.customers]

    lasting = normalised(past.liked * np.sqrt(past.counts) / (1 + age / 8))
    latest = normalised(past.liked / (1 + age / 0.3) / (1 + later_lines / 10))
    return normalised(lasting + 0.5 * latest).astype(np.float32)


def embed_items(past: Past, terms: csr_array) -> Factors:
    """A unit vector for each item: from ALS on the purchases and, where those are few, from its words."""
    items = np.flatnonzero(past.buyers)
    bought = past.matrix(past.liked)
    bought.eliminate_zeros()
    bought = bought[np.flatnonzero(past.sizes)][:, items]
    vectors = np.zeros((past.shape[1], TASTES), np.float32)
    if not bought.nnz:
        return vectors
    alpha = 1 + 0.3 * bought.shape[0] * bought.shape[1] / bought.nnz
    ridge = 0.42 * alpha
    _, found = factorize(
        bought,
        factors=TASTES,
        alpha=alpha,
        regularization=ridge,
        iterations=6,
        row_regularization=ridge * (bought.sum(axis=1) + 2) ** 0.7,
        column_regularization=ridge * (bought.sum(axis=0) + 3) ** 0.7,
    )
    v, a = np.linalg.eigh(found.T @ found)
    vectors[items] = found @ (a * (v.clip(0) + 0.01 * v.mean() + 1e-30) ** -0.25)
    trust = (past.buyers / (past.buyers + 3)).astype(np.float32)[:, None]
    vectors = unit(vectors)
    vectors = (vectors - (past.buyers / past.buyers.sum()).astype(np.float32) @ vectors) * trust
    return vectors + (1 - trust) * by_words(terms, vectors, trust[:, 0], 2)


def item_appeals(past: Past, terms: csr_array, items: Factors, customers: Factors) -> dict[str, Factors]:
    """For each item, vectors whose dot product with a customer's taste says how well it suits them."""
    buyers = buyer_means(past, customers, np.inf)
    return {
        "taste": items,
        "taste of buyers": buyers,
        "taste of recent buyers": buyer_means(past, customers, 1),
        "taste of words": by_words(
            terms, buyers * (past.buyers + 5).astype(np.float32)[:, None], past.buyers, 20
        ),
    }


def buyer_means(past: Past, customers: Factors, half_life: float) -> Factors:
    """How each item's buyers' mean vector differs from that of all purchases. Few buyers say little."""
    buyers = past.matrix(past.liked * faded(past.first_ages, half_life)).T
    sums, counts = buyers @ customers, buyers.sum(axis=1)[:, None]
    return np.asarray((sums - counts * (sums.sum(axis=0) / (counts.sum() or 1))) / (counts + 5))


def by_words(terms: csr_array, sums: Factors, counts: Floats, prior: float) -> Factors:
    """For each item, the mean over its terms of the mean vector of all items that have the term."""
    has_term = terms.sign().T
    means = (has_term @ sums) / (has_term @ counts + prior).astype(np.float32)[:, None]
    return np.asarray(terms.power(2) @ means)


def compress_factors(
    past: Past, customers: Floats, items: Floats, sites: Floats
) -> tuple[Factors, Factors, Factors]:
    """The personal part of the factors' scores in a few columns, as rows of customers, items and sites.

    Rows are centred, and items whitened, so that a customer's length is the spread of their scores. The
    principal components of the customers are kept. An item's row also gets its recent buyers' mean row.
    """
    known = customers.any(axis=1)
    sample = items[past.buyers > 0].astype(np.float64)
    if not (known.any() and len(sample)):
        return (
            np.zeros((len(customers), 0), np.float32),
            np.zeros((len(items), 0), np.float32),
            np.zeros((len(sites), 0), np.float32),
        )
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T, bias=True)))
    deviations = np.sqrt(variances.clip(0) + 1e-6 * variances.max() + 1e-30)
    centre = customers[known].mean(axis=0)
    spreads = (customers[known] - centre) @ (axes * deviations).astype(np.float32)
    components = np.linalg.eigh(spreads.T @ spreads)[1][:, ::-1][:, :FACTOR_COLUMNS]
    onto = ((axes * deviations) @ components).astype(np.float32)
    rows = unit((customers - centre) @ onto) * known[:, None]
    columns = (items - sample.mean(axis=0).astype(np.float32)) @ ((axes / deviations) @ components).astype(
        np.float32
    )
    columns = 1.0 * columns * items.any(axis=1)[:, None] + 3.0 * buyer_means(past, rows, 2.0)
    # The fewer purchases there are to go on, the more the factors have to say.
    rows *= (1 + 1.0 / (2 + past.sizes))[:, None]
    return rows, columns, 1.5 * unit((sites - centre) @ onto)
