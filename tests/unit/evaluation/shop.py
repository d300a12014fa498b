"""A small shop whose customers have tastes, and stand-ins for a collator that knows them."""

from dataclasses import dataclass, field, replace

import numpy as np

from shared.conditions import DAY
from shared.modes import Matching, Release
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Signal, TrainOptions
from shared.wire.traffic import Traffic
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.evaluation.study import evaluate
from store_agent.orders.history import Catalog, Orders, Purchases
from store_agent.partnership.delivery import Delivery

TASTES, START = 6, 1_700_000_000
BRIEF = TrainOptions(factors=16, trials=1)


def orders_from(lines, shape, titles=None):
    ids = np.array([f"person{row:05}@example.com" for row in range(shape[0])], object)
    catalog = Catalog.blank(shape[1])
    if titles is not None:
        catalog = replace(catalog, titles=np.resize(np.array(titles, object), shape[1]))
    skus = np.array([f"sku-{item:03}" for item in range(shape[1])], object)
    return Orders.of(ids, skus, lines, catalog, referral_names=["newsletter"])


def orders_of(dense, titles=None):
    """Item j is always bought at time 1000 + j, and again at 6000 + j."""
    customers, items = np.tile(np.nonzero(dense), 2)
    times = np.repeat([1000, 6000], len(items) // 2) + items
    return orders_from(Purchases.of(customers, items, times, referrer=0), np.shape(dense), titles)


def dated_shop(customers=900, items=120, titles=None):
    """The tastes of `shop`, in rated orders over 100 days. The last item is the season's best seller."""
    rng = np.random.default_rng(0)
    who, what = shop(customers, items - 1, basket=4).purchases.nonzero()
    days = rng.integers(100, size=len(who))
    what = np.where((days > 80) & (rng.random(len(who)) < 0.2), items - 1, what)
    again = np.r_[np.arange(len(who)), rng.choice(len(who), len(who) // 4)]
    who, what, days = who[again], what[again], np.r_[days, rng.integers(100, size=len(who) // 4)]
    stars = 2.0 + who % 2 + what % 3
    return orders_from(Purchases.of(who, what, START + days * DAY, rating=stars), (customers, items), titles)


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
    release: Release = Release.COHORT
    cuts: list = field(default_factory=list)
    jobs: list = field(default_factory=list)
    settings: Settings = field(default_factory=lambda: Settings().weighing({Signal.HOST: 0.5}))

    def factors(self, orders, placebo):
        people = np.array([int(key[6:11]) for key in orders.customer_keys])
        tastes = np.random.default_rng(0).permutation(people) if placebo else people
        rows = np.eye(TASTES, dtype=np.float32)[tastes % TASTES]
        items = np.array([int(sku[4:]) for sku in orders.item_ids])
        return rows, (1 + 19 * np.eye(TASTES)[items % TASTES]) / (items[:, None] + 10)

    def __call__(self, orders, options, *, settings=None, placebo=False, before=None, progress=None):
        self.jobs.append((orders, settings, placebo))
        self.cuts.append(before)
        rows, columns = self.factors(orders, placebo)
        return Delivery(
            customer_factors=rows,
            item_factors=columns.astype(np.float32),
            settings=self.settings,
            matched=len(rows),
            release=self.release,
            matching=Matching.BLIND,
            edition=1,
            tuned=settings is None,
            job="",
            notices=self.notices,
            traffic={"UploadPart": Traffic("sent", 3, 5000), "FactorChunk": Traffic("received", 2, 70_000)},
        )


def evaluated(orders, collator=None, training=BRIEF, hold_out=Hide.RANDOM, **options):
    return evaluate(orders, collator or Collator(), training, EvaluationOptions(hold_out, **options))
