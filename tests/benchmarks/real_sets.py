"""The six public data sets of docs/results.md as matrices, and the splits that every model shares."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from collator_service import Collator
from collator_service.browsing import Timeline
from collator_service.editions.builder import identified_people
from collator_service.editions.ledger import NO_DRAW, Ledger
from collator_service.logs.store import LogStore
from collator_service.methods.sides import CohortSide, ExactSide
from shared import conditions
from shared.identity import identifier, normalize
from shared.recipe.holdout import Ranks, hide_one
from shared.recipe.options import Signal

NAMES = ("panel", "tmall", "ciao", "amazon", "douban", "lastfm")
TEST_CUSTOMERS = 4000
TEST_SEEDS = (1, 2, 3)
VALIDATION_SEED = 100


@dataclass(frozen=True)
class RealSet:
    name: str
    purchases: csr_array
    times: np.ndarray | None
    rows: np.ndarray
    """The customers who appear in the logs; `browsing` has one row for each."""
    browsing: dict
    timelines: dict
    log_rows: pd.DataFrame
    """Everyone's rows, without times. `person_ids` are the IDs of those in `browsing`."""
    person_ids: pd.Index
    item_names: pd.Index
    term_names: pd.Index

    @property
    def terms(self):
        """The one signal that the set has."""
        return max(self.browsing.values(), key=lambda matrix: matrix.nnz)

    def split(self, seed):
        return hide_one(self.purchases, most=TEST_CUSTOMERS, seed=seed)


def pooled(splits):
    return Ranks(np.concatenate([s.ahead for s in splits]), np.concatenate([s.rivals for s in splits]))


def drawn(real, seed):
    """The draw of each person in `real.browsing`, from a real collator that ingests the set's logs."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(conditions, "_current", conditions.Conditions(seed=seed)),
    ):
        collator = Collator.init(Path(folder, "state"), "127.0.0.1:7443")
        collator.ingest(real.log_rows)
        collator.refresh()
        numbers = dict(identified_people(LogStore(collator.state.logs)))
        people = np.array([numbers.get(identifier(normalize(who)), -1) for who in real.person_ids])
        return Ledger(collator.state.editions).read(people)[1]


def sides(real, people, rows, draws):
    """What each release shows to a store whose customers `rows` are `people` in the set's logs."""
    has_draw = draws[people] != NO_DRAW
    return {
        "exact": ExactSide(rows, {signal: matrix[people] for signal, matrix in real.browsing.items()}, {}),
        "cohort": CohortSide(rows[has_draw], draws[people][has_draw]),
    }


def gain(before, after, customers):
    """How much lower the mean percentile is, and half of the 95% interval of that.

    Splits share customers, so the interval counts each customer once.
    """
    differences = before - after
    totals = np.bincount(customers, differences - differences.mean())
    return differences.mean(), 1.96 * np.linalg.norm(totals) / len(differences)


def print_table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"{title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def ones(rows, columns, shape):
    matrix = csr_array((np.ones(len(rows), np.float32), (np.int32(rows), np.int32(columns))), shape=shape)
    matrix.data[:] = 1
    return matrix


def only(signal, matrix):
    """Browsing in which every other signal is empty."""
    return {each: matrix if each == signal else matrix[:, :0] for each in Signal}


def seconds(column):
    return pd.to_datetime(column, utc=True).dt.as_unit("s").astype("int64").to_numpy()


def load(data, name):
    orders = pd.read_csv(data / name / "orders.csv.gz", dtype=str)
    customer, customers = pd.factorize(orders.customer_id, sort=True)
    item, items = pd.factorize(orders.item_id, sort=True)
    purchases = ones(customer, item, (len(customers), len(items)))

    (path,) = (path for path in (data / name).glob("*.csv.gz") if path.name != "orders.csv.gz")
    everyone = pd.read_csv(path, dtype=str, keep_default_na=False)
    logs = everyone[everyone.user_id.isin(customers)]
    signal = Signal(logs.columns[1])
    person, rows = pd.factorize(customers.get_indexer(logs.user_id), sort=True)
    term, terms = pd.factorize(logs[signal], sort=True)
    browsing = only(signal, ones(person, term, (len(rows), len(terms))))

    times, timelines = None, {}
    if "timestamp" in orders:
        times = pd.Series(seconds(orders.timestamp)).groupby([customer, item]).min().to_numpy()
        when = seconds(logs.timestamp)
        order = np.lexsort((when, person))
        timelines[signal] = Timeline(person[order], term[order], when[order])
    return RealSet(
        name, purchases, times, rows, browsing, timelines, everyone.iloc[:, :2], customers[rows], items, terms
    )
