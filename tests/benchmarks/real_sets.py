"""The six public data sets of docs/results.md as matrices, and the splits that every model shares."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from collator_service.browsing import Timeline
from shared.recipe.options import Signal
from shared.recipe.ranking import hide_one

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

    @property
    def terms(self):
        """The one signal that the set has."""
        return max(self.browsing.values(), key=lambda matrix: matrix.nnz)

    def split(self, seed):
        return hide_one(self.purchases, most=TEST_CUSTOMERS, seed=seed)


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
    logs = pd.read_csv(path, dtype=str, keep_default_na=False)
    logs = logs[logs.user_id.isin(customers)]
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
    return RealSet(name, purchases, times, rows, browsing, timelines)
