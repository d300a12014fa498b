"""A small shop whose customers have tastes, and stand-ins for a collator that knows them."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from shared.modes import Matching, Release
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Signal, TrainOptions
from shared.wire.traffic import Traffic
from store_agent.evaluation.options import EvaluationOptions
from store_agent.evaluation.study import evaluate
from store_agent.orders.history import Catalog, Orders, Referrals
from store_agent.partnership.delivery import Delivery

TASTES = 6
BRIEF = TrainOptions(factors=16, trials=1)


def orders_of(dense, titles=None):
    """Item j is always bought at time 1000 + j."""
    purchases = csr_array(np.asarray(dense, np.float32))
    customers, items = purchases.shape
    ids = np.array([f"person{row:05}@example.com" for row in range(customers)])
    blank, times = np.full(items, ""), 1000 + purchases.indices.astype(np.int64)
    return Orders(
        customer_ids=ids,
        customer_keys=ids,
        item_ids=np.array([f"sku-{item:03}" for item in range(items)]),
        purchases=purchases,
        first_times=times,
        last_times=times + 5000,
        catalog=Catalog(blank if titles is None else np.resize(titles, items), blank, blank, blank == ""),
        referrals=Referrals(np.array(["newsletter"]), csr_array(purchases.sum(axis=0)[None])),
    )


def shop(customers=600, items=120, basket=2.0, seed=0, titles=None):
    """Customer u mostly buys the items j with j % TASTES == u % TASTES, and low numbers more often."""
    rng = np.random.default_rng(seed)
    dense = np.zeros((customers, items))
    for row in range(customers):
        liking = np.where(np.arange(items) % TASTES == row % TASTES, 20, 1) / (np.arange(items) + 10)
        size = min(items, 1 + rng.poisson(basket))
        dense[row, rng.choice(items, size, replace=False, p=liking / liking.sum())] = 1
    return orders_of(dense, titles)


@dataclass
class Collator:
    """A `fit` that records its jobs. Browsing tells it each customer's taste, and the placebo nothing."""

    notices: tuple = ()
    jobs: list = field(default_factory=list)
    settings: Settings = field(default_factory=lambda: Settings().weighing({Signal.HOST: 0.5}))

    def factors(self, orders, placebo):
        customers = len(orders.customer_keys)
        tastes = np.random.default_rng(0).permutation(customers) if placebo else np.arange(customers)
        rows = np.eye(TASTES, dtype=np.float32)[tastes % TASTES]
        items = np.array([int(sku[4:]) for sku in orders.item_ids])
        return rows, (1 + 19 * np.eye(TASTES)[items % TASTES]) / (items[:, None] + 10)

    def __call__(self, orders, options, *, settings=None, placebo=False, progress=None):
        self.jobs.append((orders, settings, placebo))
        rows, columns = self.factors(orders, placebo)
        return Delivery(
            customer_factors=rows,
            item_factors=columns.astype(np.float32),
            settings=self.settings,
            matched=len(rows),
            release=Release.COHORT,
            matching=Matching.BLIND,
            edition=1,
            tuned=settings is None,
            job="",
            notices=self.notices,
            traffic={"UploadPart": Traffic("sent", 3, 5000), "FactorChunk": Traffic("received", 2, 70_000)},
        )


def evaluated(orders, collator=None, training=BRIEF, **options):
    return evaluate(orders, collator or Collator(), training, EvaluationOptions(**options))
