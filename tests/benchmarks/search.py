"""Does reranking lift what customers went on to buy? On the Online Retail shop, split by date.

The set has no searches. For each later purchase the query is one word of the item's title, and the
shop's engine is BM25 over titles plus a popularity boost. The session is other lines of that order.
"""

import argparse
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from shared.recipe.options import TrainOptions
from shared.recipe.training import train_alone
from store_agent.model.building import build_model
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_orders
from store_agent.recommending.options import SearchOptions
from store_agent.recommending.rerank import rerank

PERIODS = {"validation": ("2011-09-01", "2011-10-01"), "test": ("2011-10-15", "2011-11-15")}
MIN_RESULTS, MAX_RESULTS = 10, 100
SESSION = 3
PROFILE = SearchOptions(half_life_days=0, promote=0)
STEPS = {
    "the engine's order": (replace(PROFILE, personal=0), False),
    "+ long-term profile": (PROFILE, False),
    "+ decay": (SearchOptions(promote=0), False),
    "+ promotion": (SearchOptions(), False),
    "+ session (the defaults)": (SearchOptions(), True),
    "+ diversity 0.3": (SearchOptions(diversity=0.3), True),
}


def words(title):
    return sorted(set(re.findall(r"[a-z]{3,}", title.lower())))


def index(model):
    """Each word's results. For one word BM25 is a function of the title's length (k1 1.2, b 0.75)."""
    lengths = np.array([len(words(title)) for title in model.titles])
    buyers = model.popular.factors[:, 0] * len(model.customer_ids)
    scores = np.log1p(buyers) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
    results = defaultdict(list)
    for item in np.argsort(-scores, kind="stable"):
        for word in words(model.titles[item]):
            results[word].append(model.item_ids.item(item))
    return {word: found[:MAX_RESULTS] for word, found in results.items() if len(found) >= MIN_RESULTS}


def searches(model, later):
    """One for each order: the customer, results, session, hidden item, and whether it is new to them."""
    engine, rng = index(model), np.random.default_rng(0)
    for (_, customer), codes in later.groupby(["InvoiceNo", "CustomerID"]).StockCode:
        row = model.find_customer(customer)
        items = rng.permutation(sorted({item for item in map(model.find_item, codes) if item is not None}))
        if row is None or not len(items):
            continue
        hidden, *session = model.item_ids[items[: 1 + SESSION]].tolist()
        if queries := [word for word in words(model.titles[items[0]]) if hidden in engine.get(word, ())]:
            yield (
                customer,
                engine[rng.choice(queries)],
                session,
                hidden,
                items[0] not in model.purchases_of(row),
            )


def prepare(data, period):
    lines = pd.read_csv(data / "online_retail" / "orders.csv.gz", dtype=str)
    start, end = PERIODS[period]
    orders = read_orders([lines[lines.InvoiceDate < start]], OrderOptions())
    trained = train_alone(orders.purchases, TrainOptions(), seed=0)
    model = build_model(orders, trained.customer_factors, trained.item_factors)
    later = lines[lines.InvoiceDate.between(start, end) & (lines.Quantity.astype(float) > 0)]
    return model, list(searches(model, later))


def reciprocal_ranks(model, cases, options, with_session):
    for customer, results, session, hidden, _ in cases:
        answer = rerank(model, results, customer, session=session if with_session else (), options=options)
        yield 1 / (1 + [scored.item for scored in answer.items].index(hidden))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--period", choices=PERIODS, default="test")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    model, cases = prepare(arguments.data, arguments.period)
    cases = cases[: 200 if arguments.quick else None]
    new = np.array([case[-1] for case in cases])
    print(f"| mean reciprocal rank | all {len(cases):,} purchases | {new.sum():,} first-time purchases |")
    print("|---|---|---|")
    for step, settings in STEPS.items():
        ranks = np.fromiter(reciprocal_ranks(model, cases, *settings), float)
        cells = (f"{part.mean():.3f} ± {part.std() / len(part) ** 0.5:.3f}" for part in (ranks, ranks[new]))
        print(f"| {step} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
