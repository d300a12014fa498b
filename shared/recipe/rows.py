"""Two operations on dense rows that take most of the time outside the solver."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from shared.arrays import Factors, Integers
from shared.spread import cores

CELLS_PER_THREAD = 50_000


def unit(rows: Factors) -> Factors:
    """Each row divided by its length. A zero row stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    scaled: Factors = rows * (1 / np.maximum(lengths, 1e-15))[:, None]
    return scaled


def summed(cells: csr_array, rows: Factors) -> Factors:
    """`cells @ rows` for a binary matrix, on every core."""
    if cells.shape[1] != len(rows):
        raise ValueError("The matrix needs one column for each row.")
    rows = np.ascontiguousarray(rows, np.float32)
    sums = np.zeros((cells.shape[0], rows.shape[1]), np.float32)
    threads = min(cores(), cells.nnz // CELLS_PER_THREAD + 1)
    cuts = np.searchsorted(cells.indptr, np.linspace(0, cells.nnz, threads + 1))
    starts, columns = cells.indptr.astype(np.int64), cells.indices.astype(np.int32, copy=False)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda first, last: _add(starts, columns, rows, sums, first, last), cuts, cuts[1:]))
    return sums


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _add(starts: Integers, columns: Integers, rows: Factors, sums: Factors, first: int, last: int) -> None:
    for row in range(first, last):
        total, cell, end = sums[row], starts[row], starts[row + 1]
        # Four rows at a time, so that their reads from memory overlap.
        while cell + 4 <= end:
            a, b = rows[columns[cell]], rows[columns[cell + 1]]
            c, d = rows[columns[cell + 2]], rows[columns[cell + 3]]
            for k in range(len(total)):
                total[k] += (a[k] + b[k]) + (c[k] + d[k])
            cell += 4
        for rest in range(cell, end):
            a = rows[columns[rest]]
            for k in range(len(total)):
                total[k] += a[k]
