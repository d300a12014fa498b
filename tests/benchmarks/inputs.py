"""Generated order, catalog and log files for whole runs, kept in a folder so that they are written once."""

import duckdb
import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from tests.benchmarks import generated

CUSTOMER = "'customer' || row || '@example.com'"
YEAR_ENDS = 1_750_000_000
PURCHASE = f"{CUSTOMER} AS customer_id, 'SKU-' || col AS item_id"
# A customer's purchases fall into three orders, at random moments of a year. Today's come after them.
ORDERS = f"{PURCHASE}, to_timestamp({YEAR_ENDS} - hash(row, col % 3) % 31536000)::TIMESTAMP AS timestamp"
TODAY = f"{PURCHASE}, to_timestamp({YEAR_ENDS} + hash(row) % 86400)::TIMESTAMP AS timestamp"
CATALOG = """
    'SKU-' || col AS item_id,
    'brand' || hash(col, 1) % 500 || ' style' || hash(col, 2) % 5000 || ' ware' || col % 2000 AS title,
    'aisle ' || col % 20 || ' > shelf ' || col % 400 AS category,
    (100 + hash(col, 3) % 9900) / 100 AS price,
    'https://shop.example.com/' || col AS link
"""
LOGS = f"{CUSTOMER} AS user_id, 'site' || col || '.example.com' AS host"


def write(path, columns, make):
    """A CSV with a line for each cell of the matrix that `make` returns."""
    if not path.exists():
        matrix = make()
        rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
        draft = path.with_suffix(".part")
        duckdb.from_arrow(pa.table({"row": rows, "col": matrix.indices})).project(columns).write_csv(
            str(draft)
        )
        draft.rename(path)
    return path


def orders(folder, size):
    """Yesterday's history, and today's new orders: 1% more, some from new customers."""
    name, more = f"{size.customers}", size.customers + size.customers // 200
    return (
        write(folder / f"orders-{name}.csv", ORDERS, lambda: generated.purchases(size)),
        write(
            folder / f"today-{name}.csv",
            TODAY,
            lambda: generated.power_law(more, size.items, size.purchases // 100, 7),
        ),
    )


def catalog(folder, size):
    """Every item, whether it has been bought or not."""
    return write(folder / f"catalog-{size.items}.csv", CATALOG, lambda: csr_array(np.ones((1, size.items))))


def logs(folder, size):
    return write(folder / f"logs-{size.customers}.csv", LOGS, lambda: generated.visits(size))
