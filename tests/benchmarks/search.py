"""Does search put first what customers went on to buy? On `giftshop` and `grocer`, split by date.

The sets have no searches, so the queries are stand-ins: for each later order, one word of one item's title.
The peer is BM25 over titles times a popularity boost, and a word counts only if the peer finds that item
among its 10 to 100 results. The session is other lines of the order.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from store_agent import rerank, search, train_alone
from tests.benchmarks.timed_sets import WITH_REPEATS, Period

MIN_RESULTS, MAX_RESULTS = 10, 100
SESSION, CASES = 3, 2000


class Case(NamedTuple):
    customer: str
    word: str
    results: list
    session: list
    hidden: str
    is_new: bool


def searched(model, case, **options):
    return [scored.item for scored in search(model, case.word, MAX_RESULTS, **options).items]


def reranked(model, case, **options):
    return [scored.item for scored in rerank(model, case.results, case.customer, **options).items]


STEPS = {
    "BM25 with a popularity boost": lambda model, case: case.results,
    "`search`, for a stranger": searched,
    "+ the customer": lambda model, case: searched(model, case, customer=case.customer),
    "+ the customer, with `expand`": lambda model, case: searched(
        model, case, customer=case.customer, expand=True
    ),
    "+ the customer and the session": lambda model, case: searched(
        model, case, customer=case.customer, session=case.session
    ),
    "`rerank` of the peer's results": reranked,
    "`rerank`, with the session": lambda model, case: reranked(model, case, session=case.session),
}


def words(title):
    return sorted(set(re.findall(r"[a-z]{3,}", title.lower())))


def peer_results(period):
    """Each word's results. For one word BM25 is a function of the title's length (k1 1.2, b 0.75)."""
    sold, titles = np.flatnonzero(period.sold), period.catalog.title.to_numpy()
    lengths = np.array([len(words(title)) for title in titles[sold]])
    buyers = period.owned.sum(axis=0)[sold]
    scores = np.log1p(buyers) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
    results = defaultdict(list)
    for item in sold[np.argsort(-scores, kind="stable")]:
        for word in words(titles[item]):
            results[word].append(period.item_ids[item])
    return {word: found[:MAX_RESULTS] for word, found in results.items() if len(found) >= MIN_RESULTS}


def cases_of(period):
    engine, rng, known = peer_results(period), np.random.default_rng(0), np.diff(period.owned.indptr) > 0
    orders = period.future[known[period.future.customer]].groupby(["order", "customer"]).item.unique()
    cases = []
    for (_, customer), items in orders.sample(frac=1, random_state=0).items():
        items = rng.permutation(items[period.sold[items]])[: 1 + SESSION]
        if len(items) and len(cases) < CASES:
            hidden, *session = period.item_ids[items]
            if usable := [w for w in words(period.catalog.title[items[0]]) if hidden in engine.get(w, ())]:
                word, is_new = str(rng.choice(usable)), not period.owned[customer, items[0]]
                cases.append(Case(period.customer_ids[customer], word, engine[word], session, hidden, is_new))
    return cases


def train(period):
    orders = period.past[["customer_id", "item_id", "timestamp"]]
    return train_alone(orders, catalog=period.catalog[period.sold])


def reciprocal_ranks(model, cases, step):
    lists = (step(model, case) for case in cases)
    pairs = zip(cases, lists, strict=True)
    return np.array(
        [1 / (1 + found.index(case.hidden)) if case.hidden in found else 0 for case, found in pairs]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--validation", action="store_true", help="use the tenth before the test")
    arguments = parser.parse_args()
    for name in WITH_REPEATS:
        period = Period(arguments.data, name, validation=arguments.validation)
        model, cases = train(period), cases_of(period)
        new = np.array([case.is_new for case in cases])
        print(f"\n| `{name}` | all {len(cases):,} | against the peer | {new.sum():,} first-time purchases |")
        print("|---|---|---|---|")
        ranks = {label: reciprocal_ranks(model, cases, step) for label, step in STEPS.items()}
        peer = next(iter(ranks.values())).mean()
        for label, found in ranks.items():
            mean = f"{found.mean():.3f} ± {found.std() / len(found) ** 0.5:.3f}"
            print(f"| {label} | {mean} | {found.mean() / peer:.2f} | {found[new].mean():.3f} |", flush=True)


if __name__ == "__main__":
    main()
