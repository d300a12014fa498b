"""A small generated shop whose right answers are known: customer u and item i have taste u % 4 and i % 4."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from shared.conditions import DAY
from store_agent.model.building import build_model
from store_agent.orders.history import Catalog, Orders, Referrals

CUSTOMERS, ITEMS, TASTES = 240, 80, 4
COLD = 7
"""Has bought nothing, and has a row of zeros."""
BROWSER = 9
"""Has bought nothing, but browsing gave them their taste's row."""
SOLD_OUT = 12


def customer(number):
    return f"Shopper{number:03}@Example.com"


def sku(number):
    return f"SKU-{number:04}"


def tastes(scored_items):
    return [int(scored.item[4:]) % TASTES for scored in scored_items]


def names(answer):
    return [scored.item for scored in answer.items]


def orders(items=ITEMS):
    rng = np.random.default_rng(0)
    alike = np.arange(CUSTOMERS)[:, None] % TASTES == np.arange(items) % TASTES
    bought = rng.random(alike.shape) < np.where(alike, 0.3, 0.005)
    bought[[COLD, BROWSER]] = False
    purchases = csr_array(bought.astype(np.float32))
    times = rng.integers(0, 300 * DAY, purchases.nnz)
    ids = np.array([customer(number) for number in range(CUSTOMERS)])
    catalog = Catalog(
        titles=np.array([f"Thé {number}" for number in range(items)]),
        links=np.array([f"https://shop.example/{number}" for number in range(items)]),
        categories=np.array([f"Aisle {number % TASTES}" for number in range(items)]),
        available=np.arange(items) != SOLD_OUT,
        variants={"SKU-0001-XL": sku(1)},
    )
    referred = csr_array(np.stack([bought[2::TASTES].sum(axis=0), bought[1::TASTES].sum(axis=0)]))
    referrals = Referrals(np.array(["campaign:spring-sale", "blog.example.org"]), referred)
    skus = np.array([sku(number) for number in range(items)])
    return Orders(ids, np.strings.lower(ids), skus, purchases, times, times, catalog, referrals)


def factors(history):
    """Rescaled and given a bias column, as trained factors are."""
    left, strengths, right = np.linalg.svd(history.purchases.toarray(), full_matrices=False)
    rows = left[:, :TASTES] * strengths[:TASTES]
    rows[BROWSER] = rows[BROWSER % TASTES :: TASTES].mean(axis=0)
    rows = np.column_stack(
        [rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9), np.ones(CUSTOMERS)]
    )
    rows[COLD] = 0
    return rows, np.column_stack([right[:TASTES].T, 3 + 0.01 * np.log1p(history.purchases.sum(axis=0))])


def model(history=None):
    history = history or orders()
    built = build_model(history, *factors(history), about={"engine": "svd", "matched": 3})
    return replace(built, item_kinds=np.full_like(built.item_kinds, -1))  # so that one aisle may fill a list
