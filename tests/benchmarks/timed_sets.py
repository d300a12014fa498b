"""Five public sets with order times, cut by date, and the tasks that are set on them.

It shares no code with the product, so that a fault in `evaluate` cannot flatter the benchmark.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

NAMES = ("giftshop", "grocer", "films", "food", "taobao")
WITH_REPEATS = ("giftshop", "grocer")
TEST_CUSTOMERS, TEST_CARTS, K = 4000, 2000, 10
DISCOUNTS = 1 / np.log2(np.arange(K) + 2)


@dataclass(frozen=True)
class Task:
    """One list is asked for in each row."""

    customers: np.ndarray
    wanted: csr_array
    barred: csr_array
    """Items that may not be listed: earlier purchases, or what is in the cart."""

    def ndcg(self, lists):
        """NDCG at 10 of each list of item numbers, in which -1 is an empty place."""
        rows = np.repeat(np.arange(len(lists)), K)
        found = self.wanted[rows, lists.ravel()].reshape(lists.shape) * (lists >= 0)
        return found @ DISCOUNTS / DISCOUNTS.cumsum()[np.minimum(np.diff(self.wanted.indptr), K) - 1]


class Period:
    """The orders before a cut, and the tenth that follows it: the last or, for validation, the ninth."""

    def __init__(self, data, name, *, validation):
        self.name, self.folder = name, data / "timed" / name
        orders = pd.read_csv(self.folder / "orders.csv.gz", dtype={"customer_id": str, "item_id": str})
        orders["time"] = seconds(orders.timestamp)
        ninth, last = np.ceil(orders.time.quantile([0.8, 0.9])).astype(int)
        self.cut = ninth if validation else last
        orders = orders[orders.time < last].copy() if validation else orders
        orders["customer"], self.customer_ids = pd.factorize(orders.customer_id, sort=True)
        orders["item"], self.item_ids = pd.factorize(orders.item_id, sort=True)
        orders["order"] = orders.groupby(["time", "customer"]).ngroup()
        self.past, self.future = orders[orders.time < self.cut], orders[orders.time >= self.cut]
        self.shape = len(self.customer_ids), len(self.item_ids)
        self.owned = self.ones(self.past.customer, self.past.item)
        self.sold = self.owned.sum(axis=0) > 0

    def ones(self, rows, items, count=None):
        return self.sums(rows, items, np.ones(len(rows)), count).sign()

    def sums(self, rows, items, values, count=None):
        cells = np.asarray(values, np.float32), (np.asarray(rows, np.int32), np.asarray(items, np.int32))
        return csr_array(cells, shape=(count or self.shape[0], self.shape[1]))

    @cached_property
    def catalog(self):
        """Every product of the period, also those first sold after the cut, if the set has a catalog."""
        if not (path := self.folder / "catalog.csv.gz").exists():
            return None
        catalog = pd.read_csv(path, dtype=str, keep_default_na=False).set_index("item_id")
        return catalog.reindex(self.item_ids.rename("item_id"), fill_value="").reset_index()

    @cached_property
    def tasks(self):
        later, known = self.ones(self.future.customer, self.future.item), np.diff(self.owned.indptr) > 0
        nothing = csr_array(self.shape, dtype=np.float32)
        tasks = {
            "new": self._task(known, later > self.owned, self.owned),
            "stranger": self._task(~known, later, nothing),
        }
        if self.name in WITH_REPEATS:
            tasks |= {"next": self._task(known, later, nothing), "cart": self._carts()}
        if self.catalog is not None:
            tasks["unsold"] = self._task(known, csr_array(later.multiply(~self.sold) > 0), nothing)
        return tasks

    def _task(self, tested, wanted, barred):
        able = np.flatnonzero(tested & (np.diff(wanted.indptr) > 0))
        customers = np.sort(np.random.default_rng(0).permutation(able)[:TEST_CUSTOMERS])
        return Task(customers, wanted[customers].astype(np.float32), barred[customers])

    def _carts(self):
        """Later orders of two items or more. One to three of the items are given, and the rest are wanted."""
        rng = np.random.default_rng(0)
        lines = self.future.drop_duplicates(["order", "item"]).sample(frac=1, random_state=0)
        sizes = lines.groupby("order").size()
        sizes = sizes[np.sort(rng.permutation(sizes.index[sizes > 1])[:TEST_CARTS])]
        lines = lines[lines.order.isin(sizes.index)]
        row = sizes.index.get_indexer(lines.order)
        given = lines.groupby("order").cumcount() < rng.integers(1, np.minimum(sizes, 4))[row]
        return Task(
            lines.groupby("order").customer.first().to_numpy(),
            self.ones(row[~given], lines.item[~given], len(sizes)),
            self.ones(row[given], lines.item[given], len(sizes)),
        )


def seconds(column):
    return pd.to_datetime(column, utc=True).dt.as_unit("s").astype("int64").to_numpy()
