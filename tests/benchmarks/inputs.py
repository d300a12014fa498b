"""Generated order and log files for whole runs, kept in a folder so that they are written once."""

import duckdb
import numpy as np
import pyarrow as pa

from tests.benchmarks import generated

CUSTOMER = "'customer' || row || '@example.com'"
ORDERS = f"{CUSTOMER} AS customer_id, 'SKU-' || col AS item_id"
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
            ORDERS,
            lambda: generated.power_law(more, size.items, size.purchases // 100, 7),
        ),
    )


def logs(folder, size):
    return write(folder / f"logs-{size.customers}.csv", LOGS, lambda: generated.visits(size))
