"""Errors of predicted ratings on hidden purchases, beside those of the classic neighbour methods."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Floats, Integers
from shared.linalg import unit_rows
from store_agent.evaluation.metrics import Bootstrap, estimate
from store_agent.evaluation.results import LABELS, RatingErrors
from store_agent.evaluation.split import Split
from store_agent.model import ragged
from store_agent.model.building import latest_ratings
from store_agent.model.contents import Model
from store_agent.orders.history import Orders
from store_agent.ratings.predicting import predict_ratings

MAX_RATINGS = 10_000
PAIRS_AT_ONCE = 64


def compare_ratings(
    orders: Orders, test: Split, models: dict[str, Model], seed: int
) -> dict[str, RatingErrors]:
    """MAE and RMSE on the ratings that `orders` gives the hidden purchases. Empty if none is rated."""
    visible, (questions, items) = test.visible, test.hidden.nonzero()
    customers = test.questions.customers[questions]
    cells = ragged.locate(
        orders.purchases.indptr,
        orders.purchases.indices,
        orders.customer_keys.searchsorted(visible.customer_keys[customers]),
        orders.item_ids.searchsorted(visible.item_ids[items]),
    )
    true, known = latest_ratings(orders)[cells], latest_ratings(visible)
    asked = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(true)))[:MAX_RATINGS]
    if not len(asked) or np.isnan(known).all():
        return {}
    customers, items, true = customers[asked], items[asked], true[asked]

    ids = visible.customer_ids[customers].tolist(), visible.item_ids[items].tolist()
    predicted = {name: predict_ratings(model, *ids) for name, model in models.items()}
    rated, (rows, columns) = np.isfinite(known), visible.purchases.nonzero()
    ratings = csr_array((known[rated], (rows[rated], columns[rated])), visible.purchases.shape, np.float64)
    for name, method in (("user_neighbours", user_neighbours), ("item_neighbours", item_neighbours)):
        predicted[name] = method(ratings, customers, items).clip(ratings.data.min(), ratings.data.max())
    predicted["average"] = np.full(len(true), ratings.data.mean())

    raters = np.unique(customers, return_inverse=True)[1]
    bootstrap = Bootstrap(int(raters.max()) + 1, seed)

    def mean(values: Floats) -> Floats:
        return bootstrap.mean(np.bincount(raters, values)) / bootstrap.mean(np.bincount(raters) * 1.0)

    errors = {name: abs(guess - true) for name, guess in predicted.items()}
    return {
        name: RatingErrors(LABELS[name], len(true), estimate(mean(error)), estimate(mean(error**2) ** 0.5))
        for name, error in errors.items()
    }


def user_neighbours(ratings: csr_array, customers: Integers, items: Integers) -> Floats:
    """mean(u) + sum of w(u, v) (r(v, j) - mean(v)) / sum of |w(u, v)|, over the customers v who rated j.

    w is Pearson's correlation on the items that both rated (Resnick and others 1994).
    """
    means, centred = _centre(ratings)
    given, squares = _with(ratings, np.ones(ratings.nnz)), centred.power(2)
    by_item = [matrix.T.tocsr() for matrix in (centred, given, squares)]

    def correlations(some: Integers) -> csr_array:
        spreads = (squares[some] @ by_item[1]) * (given[some] @ by_item[2])
        return (centred[some] @ by_item[0]) * _with(spreads, np.maximum(spreads.data, 1e-12) ** -0.5)

    return means[customers] + _weighted_mean(correlations, customers, by_item[0], items)


def item_neighbours(ratings: csr_array, customers: Integers, items: Integers) -> Floats:
    """sum of w(j, i) r(u, i) / sum of w(j, i), over the items i that u rated, where w is the cosine."""
    means, centred = _centre(ratings)
    unit = unit_rows(ratings.T.tocsr())
    by_customer = unit.T.tocsr()
    return means[customers] + _weighted_mean(lambda some: unit[some] @ by_customer, items, centred, customers)


def _weighted_mean(
    similar: Callable[[Integers], csr_array], targets: Integers, votes: csr_array, rows: Integers
) -> Floats:
    """For each pair, the mean of its row of `votes`, weighted by similarity to its target, or else zero."""
    means = []
    for first in range(0, len(rows), PAIRS_AT_ONCE):
        part = slice(first, first + PAIRS_AT_ONCE)
        weights, cast = similar(targets[part]), votes[rows[part]]
        total = (abs(weights) * _with(cast, np.ones(cast.nnz))).sum(axis=1)
        means.append((weights * cast).sum(axis=1) / np.maximum(total, 1e-12))
    return np.concatenate(means)


def _centre(ratings: csr_array) -> tuple[Floats, csr_array]:
    """Each customer's mean rating, and the ratings less those means."""
    counts = np.diff(ratings.indptr)
    means = np.where(counts > 0, ratings.sum(axis=1) / np.maximum(counts, 1), ratings.data.mean())
    return means, _with(ratings, ratings.data - means[ragged.rows_of(ratings.indptr)])


def _with(matrix: csr_array, values: Floats) -> csr_array:
    """The same cells, those that hold a zero included, with other values."""
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
