"""Sums of dense rows, which take most of the time outside the solver."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors
from shared.factorization.native.jit import Indices, Matrix, Offsets, compiled
from shared.factorization.native.simd import fetch_and_increment
from shared.factorization.native.threads import kernel_threads, partition
from shared.runtime.resources import cores


def summed(cells: csr_array, rows: Factors) -> Factors:
    """`cells @ rows` for a binary matrix, on every core."""
    if cells.shape[1] != len(rows):
        raise ValueError("The matrix needs one column for each row.")
    sums = np.zeros((cells.shape[0], rows.shape[1]), np.float32)
    pattern = cells.indptr.astype(np.int64), cells.indices.astype(np.int32, copy=False)
    cuts = partition(np.diff(cells.indptr))
    with kernel_threads(cores(), (0, 0)) as run:
        run(_adder(), cuts, *pattern, np.ascontiguousarray(rows, np.float32), sums)
    return sums


@cache
def _adder() -> Callable[..., None]:
    def add(
        next_part: Offsets,
        cuts: Offsets,
        work: Matrix,
        starts: Offsets,
        columns: Indices,
        rows: Matrix,
        sums: Matrix,
    ) -> None:
        for _ in range(len(cuts)):
            part = fetch_and_increment(next_part)
            if part >= len(cuts) - 1:
                break
            for row in range(cuts[part], cuts[part + 1]):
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

    return compiled(add, 0)
