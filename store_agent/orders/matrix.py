"""Purchases that are already a sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from shared.errors import InputError
from shared.tables.inputs import Frame


@dataclass(frozen=True)
class Matrix:
    """A SciPy matrix of customers by items with its IDs. It is accepted wherever a table of orders is.

    Values are quantities, and IDs follow the same rules as in a file. An empty row is a customer who
    has bought nothing yet.
    """

    values: Any
    customer_ids: Sequence[Any] | NDArray[Any]
    item_ids: Sequence[Any] | NDArray[Any]

    def __post_init__(self) -> None:
        if self.values.shape != (wanted := (len(self.customer_ids), len(self.item_ids))):
            raise InputError(
                f"The matrix has the shape {self.values.shape}, but its IDs call for {wanted}. "
                "Give a row to each customer and a column to each item."
            )

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """One order line for each stored value."""
        entries = self._entries()
        lines = {
            "customer_id": _column(self.customer_ids).take(entries.row),
            "item_id": _column(self.item_ids).take(entries.col),
            "quantity": entries.data.astype(np.float64),
        }
        return pyarrow.table(lines).__arrow_c_stream__(requested_schema)

    def cold_customers(self) -> Frame:
        """The customers whose rows are empty, as a list of customers."""
        cold = np.setdiff1d(np.arange(len(self.customer_ids)), self._entries().row)
        table: Frame = pyarrow.table({"customer_id": _column(self.customer_ids).take(cold)})
        return table

    def _entries(self) -> Any:
        from scipy.sparse import coo_array

        return coo_array(self.values)


def _column(ids: Sequence[Any] | NDArray[Any]) -> Any:
    texts = (name.decode(errors="replace") if isinstance(name, bytes) else name for name in ids)
    return pyarrow.array([None if text is None else str(text) for text in texts], pyarrow.string())
