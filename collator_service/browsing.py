"""People's own browsing as numbers: what the log store hands out, without IDs, hosts or queries."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from shared.arrays import Integers
from shared.recipe.options import Signal

Browsing = dict[Signal, csr_array]
"""For every signal, people by terms: float32 ones, sorted int32 indices. It may have no columns."""


@dataclass(frozen=True)
class Timeline:
    """One signal's timed events, sorted by row and then time. Rows and columns are `Browsing`'s."""

    rows: Integers
    columns: Integers
    times: Integers
