"""Generated shops for the serving benchmarks, and the questions that those ask of them."""

from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

import store_agent as api
from shared.arrays import NO_TIME
from shared.conditions import DAY
from store_agent.model.building import build_model
from store_agent.orders.history import Catalog, Orders, Referrals
from tests.benchmarks import generated


def model_of(purchases, customer_factors, item_factors, referred=None):
    customers, items = purchases.shape
    referred = csr_array((0, items)) if referred is None else referred
    ids, blank = numbered("customer{:07}@example.com", customers), np.full(items, "")
    times = np.full(purchases.nnz, NO_TIME)
    catalog = Catalog(blank, blank, blank, np.ones(items, bool))
    referrals = Referrals(numbered("site{:07}.example", referred.shape[0]), referred)
    orders = Orders(ids, ids, numbered("SKU-{:07}", items), purchases, times, times, catalog, referrals)
    return build_model(orders, customer_factors, item_factors)


def numbered(pattern, count):
    return np.array([pattern.format(number) for number in range(count)], np.str_)


def timed_model(size):
    """Trained alone, on a year of rated orders and a catalog in which a twentieth has not sold yet."""
    rng = np.random.default_rng(0)
    customers, items = generated.purchases(size).nonzero()
    ids, skus = (
        numbered("customer{:07}@example.com", size.customers),
        numbered("SKU-{:07}", size.items * 21 // 20),
    )
    orders_each = np.bincount(customers)[customers] // 3 + 1
    order = customers * 1000 + rng.integers(orders_each) % 1000
    distinct, order = np.unique(order, return_inverse=True)
    times = 1_700_000_000 + rng.integers(365 * DAY, size=len(distinct))[order]
    orders = {
        "customer_id": ids[customers],
        "item_id": skus[items],
        "time": pa.array(times, pa.timestamp("s")),
        "stars": rng.integers(1, 6, len(items)),
    }
    words = np.array(["".join(letters) for letters in rng.choice(list("abdeiklmnoprstu"), (8000, 7))])
    titles = words[(len(words) * rng.random((len(skus), 4)) ** 3).astype(int)]
    catalog = {
        "item_id": skus,
        "title": list(map(" ".join, titles)),
        "category": [f"Aisle {shelf % 20} > Shelf {shelf}" for shelf in rng.integers(400, size=len(skus))],
        "price": rng.integers(100, 10_000, len(skus)) / 100,
        "link": [f"https://shop.example/products/{sku}" for sku in skus],
        "image": [f"https://shop.example/images/{sku}.jpg" for sku in skus],
    }
    reading = api.OrderOptions(rating_column="stars")
    return api.train_alone(pa.table(orders), reading=reading, catalog=pa.table(catalog))


class Question(NamedTuple):
    """One question in its three forms."""

    call: object
    command: list
    target: str


def questions(model, row):
    """Every feature by name, as asked about the customer of this row and about popular items."""
    who = model.customer_ids.item(row)
    sold = np.random.default_rng(row).choice(model.purchase_items, 50)
    results = model.item_ids[sold].tolist()
    item, cart, word = results[0], results[:3], model.titles[sold[0]].split()[0]
    rules = api.Filters(categories=["Aisle 1"], max_price=50, pin=[item], boost=cart)
    rule_flags = [
        "--category",
        "Aisle 1",
        "--max-price",
        "50",
        "--pin",
        item,
        *(f"--boost={one}" for one in cart),
    ]
    rule_query = {"category": "Aisle 1", "max_price": 50, "pin": item, "boost": cart}

    def get(route, **query):
        return f"/v1/{route}?{urlencode(query, doseq=True)}"

    asked = {
        "a customer": (
            lambda: api.recommend(model, who),
            ["recommend", who],
            get("recommendations", customer=who),
        ),
        "a stranger": (lambda: api.recommend(model), ["recommend"], get("recommendations")),
        "a basket": (
            lambda: api.recommend(model, who, basket=[item]),
            ["recommend", who, "--basket", item],
            get("recommendations", customer=who, basket=item),
        ),
        "category, price, pin and boost": (
            lambda: api.recommend(model, who, filters=rules),
            ["recommend", who, *rule_flags],
            get("recommendations", customer=who, **rule_query),
        ),
        "similar": (lambda: api.similar_items(model, item), ["similar", item], get("similar", item=item)),
        "together": (
            lambda: api.bought_together(model, cart, customer=who),
            ["together", *cart, "--customer", who],
            get("together", items=cart, customer=who),
        ),
        "again": (lambda: api.buy_again(model, who), ["again", who], get("again", customer=who)),
        "trending": (lambda: api.trending(model), ["trending"], get("trending")),
        "new": (lambda: api.new_items(model), ["new"], get("new")),
        "why": (
            lambda: api.explain(model, who, item),
            ["why", item, "--customer", who],
            get("why", customer=who, item=item),
        ),
        "rerank 50": (
            lambda: api.rerank(model, results, who),
            ["rerank", *results, "--customer", who],
            get("rerank", customer=who, results=results),
        ),
        "search": (
            lambda: api.search(model, word, customer=who),
            ["search", word, "--customer", who],
            get("search", query=word, customer=who),
        ),
        "ratings": (
            lambda: api.predict_ratings(model, [who] * 3, cart),
            ["predict-ratings", who, *cart],
            get("ratings", customer=who, items=cart),
        ),
        "audience": (lambda: api.audience(model, item), ["audience", item], get("audience", item=item)),
    }
    return {name: Question(*forms) for name, forms in asked.items()}


def sample_questions(model, count):
    """For each feature, its question about each of `count` random customers."""
    rows = np.random.default_rng(0).integers(len(model.customer_ids), size=count).tolist()
    each = [questions(model, row) for row in rows]
    return {name: [asked[name] for asked in each] for name in each[0]}
