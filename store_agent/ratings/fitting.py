"""Learns a row for each customer and each item, whose dot product predicts a rating.

This is variational Bayesian matrix factorisation (Lim and Teh 2007). Each row has a normal prior whose mean
is linear in what else is known of it, as in Agarwal and Chen's regression-based latent factors (2009):

    rating(u, i) ~ N(w_u . z_i, 1 / precision_u)     w_u ~ N(A x_u, C)     z_i ~ N(B y_i, D)

x and y hold the factors of the purchases, and y also the item's words. A, B, C and D are learnt by
expectation maximisation, so there is nothing to tune.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Floats, Integers
from shared.factorization.native.threads import one_blas_thread
from shared.linalg import unit
from store_agent.model import ragged
from store_agent.model.contents import Model
from store_agent.ranking.signals.content import weigh_terms

ROUNDS = 15
MIN_FACTORS, MAX_FACTORS = 4, 16
MAX_WORDS = 128
RIDGE = 30.0
"""The penalty of the regressions A and B."""
NOISE_RATINGS = 20
"""A customer's own noise outweighs the average customer's once they have this many ratings."""
MIN_NOISE = 0.01


@dataclass
class _Side:
    """The customers or the items that have a rating."""

    features: Floats
    prior_means: Floats
    prior_covariance: Floats
    means: Floats
    squares: Floats
    """E[row row'] for each row, flattened."""

    @classmethod
    def start(cls, features: Floats, prior_mean: list[float], variances: list[float]) -> _Side:
        means = np.tile(prior_mean, (len(features), 1))
        return cls(features, means, np.diag(variances), means, _outer(means))

    def update(self, grams: Floats, sums: Floats) -> None:
        """Given each row's precision-weighted sums of E[other other'] and of rating times E[other]."""
        precision = np.linalg.inv(self.prior_covariance)
        covariances = np.linalg.inv(grams.reshape(-1, *precision.shape) + precision)
        self.means = np.matvec(covariances, sums + self.prior_means @ precision)
        self.squares = covariances.reshape(len(sums), -1) + _outer(self.means)
        self.prior_means = self.expected(self.features)
        surprises = self.means - self.prior_means
        self.prior_covariance = surprises.T @ surprises / len(sums) + covariances.mean(axis=0)

    def expected(self, features: Floats) -> Floats:
        """The prior means of rows with these features, by ridge regression on the present rows."""
        centre = self.means.mean(axis=0)
        gram = self.features.T @ self.features + RIDGE * np.eye(features.shape[1])
        return np.asarray(centre + features @ np.linalg.solve(gram, self.features.T @ (self.means - centre)))


def fit_ratings(model: Model) -> Model:
    """The model with what `predict_ratings` needs. One that holds no rating is returned as it is."""
    rated = np.isfinite(model.purchase_ratings)
    if not rated.any():
        return model
    buyers = ragged.rows_of(model.purchase_starts)
    raters, rows = np.unique(buyers[rated], return_inverse=True)
    rated_items, columns = np.unique(model.purchase_items[rated], return_inverse=True)
    ratings = model.purchase_ratings[rated].astype(np.float64)
    mean, spread = ratings.mean(), ratings.std() or 1.0

    words = _words(model)
    x = _features(model.customer_factors, buyers, raters)
    y = np.c_[_features(model.item_factors, model.purchase_items, rated_items), 3 * words]
    y -= y[rated_items].mean(axis=0)
    with one_blas_thread():
        customers, items = _factorise(rows, columns, (ratings - mean) / spread, x[raters], y[rated_items])
        w, z = customers.expected(x), items.expected(y)
    w[raters], z[rated_items] = customers.means, items.means

    # Rows are stored as offsets from a newcomer's, so that the zeros which `update` appends are right.
    newcomers = [side.means.mean(axis=0) for side in (customers, items)]
    tastes = unit(model.item_factors - model.item_factors[rated_items].mean(axis=0))
    arrays = {
        "rating_scale": np.array([mean, spread, ratings.min(), ratings.max()]),
        "rating_newcomers": np.array(newcomers),
        "customer_rating_rows": w - newcomers[0],
        "item_rating_rows": z - newcomers[1],
        "item_rating_traits": unit(np.c_[tastes, unit(words)]),
    }
    return model.with_extras({name: array.astype(np.float32) for name, array in arrays.items()})


def _factorise(
    rows: Integers, columns: Integers, ratings: Floats, x: Floats, y: Floats
) -> tuple[_Side, _Side]:
    counts, squared = np.bincount(rows), np.bincount(rows, ratings**2)
    given, values = (csr_array((cells, (rows, columns))) for cells in (np.ones(len(rows)), ratings))
    factors = int(np.clip(len(rows) / (len(x) + len(y)) / 2, MIN_FACTORS, MAX_FACTORS))
    # A customer starts as (bias, 1, factors) and an item as (1, bias, factors).
    customers = _Side.start(x, [0.0, 1.0] + [0.0] * factors, [0.2, 0.05] + [0.15] * factors)
    items = _Side.start(y, [1.0, 0.0] + [0.0] * factors, [0.02, 0.2] + [0.15] * factors)
    directions = np.linalg.eigh(y.T @ y)[1][:, -factors:]
    items.means = items.means + np.pad(0.8 * unit(y @ directions), ((0, 0), (2, 0)))
    items.squares = _outer(items.means)
    precisions = np.full((len(x), 1), 2.0)
    for _ in range(ROUNDS):
        grams, sums = given @ items.squares, values @ items.means
        customers.update(precisions * grams, precisions * sums)
        errors = squared - 2 * np.vecdot(customers.means, sums) + np.vecdot(customers.squares, grams)
        noise = max(errors.sum() / len(rows), MIN_NOISE)
        precisions = ((NOISE_RATINGS + counts) / (NOISE_RATINGS * noise + errors))[:, None]
        items.update(given.T @ (precisions * customers.squares), values.T @ (precisions * customers.means))
    return customers, items


def _features(factors: Factors, purchases: Integers, rated: Integers) -> Floats:
    """Each row's factors and its number of purchases, standardised on the `rated` rows."""
    counts = np.bincount(purchases, minlength=len(factors))
    features = np.c_[factors, np.log1p(counts)]
    features = (features - features[rated].mean(axis=0)) / (features[rated].std(axis=0) + 1e-4)
    # Rows without purchases are unlike any that the regression sees, so only their differences count.
    if not counts.all():
        features[counts == 0, :-1] -= features[counts == 0, :-1].mean(axis=0)
    return np.asarray(features * np.append(np.full(factors.shape[1], 1 / 3), 3))


def _words(model: Model) -> Factors:
    """Items by the commonest words of titles and categories: one where the item has the word."""
    terms = weigh_terms(model).sign()
    return np.asarray(terms[:, np.argsort(-terms.sum(axis=0), kind="stable")[:MAX_WORDS]].toarray())


def _outer(rows: Floats) -> Floats:
    return (rows[:, :, None] * rows[:, None]).reshape(len(rows), -1)
