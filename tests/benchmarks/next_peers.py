"""The peers for next purchases. Each may fade old purchases, and is tuned on the tenth before the test.

A peer takes a period and its settings, and returns a function from a task's rows to scores for every item.
A half-life is a share of the time that the orders span.
"""

from contextlib import redirect_stderr
from functools import cache
from io import StringIO

import numpy as np
from cornac.data import BasketDataset
from cornac.models import TIFUKNN
from implicit.cpu.als import AlternatingLeastSquares
from irspack import DenseSLIMRecommender, RP3betaRecommender
from scipy.sparse import csr_matrix, diags_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from tests.benchmarks.timed_sets import K

HALF_LIVES = (1 / 4, np.inf, 1 / 16, 1 / 64)
EASE_ITEMS = 6000
"""EASE is dense in items by items, so it is given the best sellers alone."""


def fading(period, half_life):
    age = period.cut - period.past.time.to_numpy()
    return np.maximum(0.5 ** (age / age.max() / half_life), 1e-12)


def counts(period, half_life):
    return period.sums(period.past.customer, period.past.item, fading(period, half_life))


def faded(period, half_life):
    """Faded purchases, of which a pair counts at most one."""
    return csr_matrix(counts(period, half_life).minimum(1))


def best_sellers(period, half_life, once):
    sales = np.asarray((faded if once else counts)(period, half_life).sum(axis=0)).ravel()
    return lambda customers, _: np.tile(sales, (len(customers), 1))


def buy_again(period, half_life):
    own = counts(period, half_life)
    return lambda customers, _: own[customers].toarray()


def ease(period, half_life, ridge):
    matrix = faded(period, half_life)
    kept = np.argsort(-np.asarray(matrix.sum(axis=0)).ravel())[:EASE_ITEMS]
    model = DenseSLIMRecommender(matrix[:, kept], reg=ridge).learn()

    def score(customers, _):
        scores = np.zeros((len(customers), period.shape[1]), np.float32)
        scores[:, kept] = model.get_score(customers)
        return scores

    return score


def rp3beta(period, half_life, beta):
    model = RP3betaRecommender(faded(period, half_life), beta=beta, top_k=300, n_threads=1).learn()
    return lambda customers, _: model.get_score(customers)


def implicit_als(period, half_life, ridge, alpha):
    matrix = faded(period, half_life)
    matrix.data = 1 + alpha * matrix.data  # the confidence of Hu, Koren and Volinsky
    with threadpool_limits(1, "blas"):  # BLAS's threads would fight the library's own
        model = AlternatingLeastSquares(64, ridge, random_state=0)
        model.fit(matrix, show_progress=False)
    return lambda customers, _: model.user_factors[customers] @ model.item_factors.T


def tifu_knn(period, decay, own_share, neighbours):
    """Hu, He, Gao and Zhang, SIGIR 2020, with one decay for each later basket in place of their two."""
    past = period.past.drop_duplicates(["order", "item"])
    later = past.groupby("customer").order.rank(method="dense", ascending=False).to_numpy() - 1
    vectors = period.sums(past.customer, past.item, np.maximum(decay**later, 1e-9))
    baskets = past.groupby("customer").order.nunique().reindex(range(period.shape[0]), fill_value=1)
    vectors = (diags_array(np.float32((1 - decay) / (1 - decay ** baskets.to_numpy()))) @ vectors).tocsr()
    unit = normalize(vectors)
    by_item = unit.T.tocsr()

    def score(customers, _):
        alike = (unit[customers] @ by_item).toarray()
        alike[np.arange(len(customers)), customers] = 0
        nearest = csr_matrix((alike >= np.partition(alike, -neighbours)[:, [-neighbours]]) & (alike > 0))
        theirs = nearest.astype(np.float32) @ vectors / neighbours
        return (own_share * vectors[customers] + (1 - own_share) * theirs).toarray()

    return score


def cornac_tifu_knn(period, within):
    """In cornac 3.4 the neighbours add one number to every item's score, so one of them is enough."""
    model = TIFUKNN(n_neighbors=1, within_decay_rate=within)
    with redirect_stderr(StringIO()):  # Its progress bar has no switch.
        model.fit(BasketDataset.from_ubi([(0, 0, item) for item in range(period.shape[1])]))
    baskets = period.past.groupby(["customer", "order"]).item.agg(list).groupby("customer").agg(list)
    return lambda customers, _: np.array([model.score(0, baskets[customer]) for customer in customers])


def same_order(period, half_life, own_weight, damping):
    """The share of a cart item's orders that hold each other item, plus the same share of the customer's."""
    past = period.past.assign(weight=fading(period, half_life)).drop_duplicates(["order", "item"])
    orders = past.order.max() + 1
    plain, weighted = (period.sums(past.order, past.item, w, orders) for w in (past.weight**0, past.weight))
    sales = weighted.sum(axis=0) + 1
    by_item = (diags_array(1 / sales) @ plain.T).tocsr()
    own = normalize(period.sums(past.customer, past.item, past.weight), "max")

    def score(customers, carts):
        together = (carts @ by_item @ weighted).toarray() / sales**damping
        together[carts.nonzero()] = 0
        return normalize(together, "max") + own_weight * own[customers].toarray()

    return score


def similar_text(period, half_life):
    """The TF-IDF cosine of an item's title and category with those of the customer's purchases."""
    words = TfidfVectorizer(dtype=np.float32).fit_transform(
        period.catalog.title + " " + period.catalog.category
    )
    profiles, by_word = faded(period, half_life) @ words, words.T.tocsr()
    return lambda customers, _: profiles[customers].toarray() @ by_word


def chance(period):
    rng = np.random.default_rng(0)
    return lambda customers, _: rng.random((len(customers), period.shape[1]), np.float32)


PEERS = {
    "recent best sellers": (
        best_sellers,
        ("new", "next", "stranger"),
        {"half_life": (*HALF_LIVES, 1 / 256), "once": (False, True)},
    ),
    "buy again": (buy_again, ("next",), {"half_life": HALF_LIVES}),
    "EASE (irspack)": (ease, ("new",), {"half_life": HALF_LIVES, "ridge": (300, 30, 3000)}),
    "RP3beta (irspack)": (rp3beta, ("new",), {"half_life": HALF_LIVES, "beta": (0.2, 0, 0.5)}),
    "implicit": (
        implicit_als,
        ("new", "next"),
        {"half_life": HALF_LIVES, "ridge": (60, 15, 240), "alpha": (10, 40)},
    ),
    "TIFU-KNN": (
        tifu_knn,
        ("new", "next"),
        {"decay": (0.9, 0.7, 0.97), "own_share": (0.7, 0.3), "neighbours": (300, 60)},
    ),
    "TIFU-KNN (cornac)": (cornac_tifu_knn, ("next",), {"within": (0.9, 1.0)}),
    "same order and buy again": (
        same_order,
        ("cart",),
        {"half_life": HALF_LIVES, "own_weight": (1, 0, 0.5, 2), "damping": (0, 0.25)},
    ),
    "similar text": (similar_text, ("unsold",), {"half_life": HALF_LIVES[:3]}),
    "chance": (chance, ("unsold",), {}),
}
"""Each peer, the tasks that it enters, and the values of its settings, from the one that tuning starts at."""


def judge(period, score, name):
    """The NDCG of each of a task's lists. Recent best sellers break ties."""
    task, lists = period.tasks[name], []
    sales = counts(period, 1 / 16).sum(axis=0)
    prior = np.where(period.sold != (name == "unsold"), 1e-7 * sales / sales.max(), -np.inf)
    for start in range(0, len(task.customers), 256):
        barred = task.barred[start : start + 256]
        losses = -np.asarray(score(task.customers[start : start + 256], barred), np.float32)
        losses -= prior.astype(np.float32)
        losses[barred.nonzero()] = np.inf
        best = np.argpartition(losses, K)[:, :K]
        lists.append(np.take_along_axis(best, np.take_along_axis(losses, best, 1).argsort(), 1))
    return task.ndcg(np.concatenate(lists))


def run(peer, validation, test):
    """The NDCG of each list, by period and task, with the settings that were best in validation."""
    build, tasks, values = PEERS[peer]
    tasks = [task for task in tasks if task in test.tasks]

    @cache
    def measured(period, *setting):
        score = build(period, *setting)
        return {task: judge(period, score, task) for task in tasks}

    results = {}
    for task in tasks:
        best = {name: options[0] for name, options in values.items()}
        for name, options in values.items():  # one setting after the other
            tried = [best | {name: option} for option in options]
            best = tried[np.argmax([measured(validation, *each.values())[task].mean() for each in tried])]
        results[f"validation {task}"] = measured(validation, *best.values())[task]
        results[f"test {task}"] = measured(test, *best.values())[task]
    return results


def cached(folder, peer, name, periods):
    """`run`, kept in `folder`. `periods` gives the set's two periods, if they are needed."""
    path = folder / f"{name} {peer}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(path, **run(peer, *periods()))
    with np.load(path) as saved:
        return dict(saved)
