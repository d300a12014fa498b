"""What is factorised: checked binary matrices, and the terms that each adds to the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse

from shared.arrays import Factors, Flags, Floats
from shared.errors import InputError, LimitError
from shared.factorization.options import MAX_FACTORS
from shared.runtime.resources import cores

MAX_BLOCKS = 8
MAX_SIDE = 2**31 - 1
MAX_SETTING = 1e15
"""Keeps products of confidences, weights and ridges within float32."""
MAX_ALPHA = 1e12
"""A conjugate-gradient step cubes it, and overflows soon after this."""


class Cells:
    """A binary matrix, checked and transposed once for any number of fits.

    `rows` marks the rows that take part. The others add nothing to the loss, not even their zeros.
    """

    def __init__(self, matrix: csr_array | csr_matrix, rows: Flags | None = None) -> None:
        self.by_row = _pattern(matrix)
        self.shape: tuple[int, int] = self.by_row.shape
        self.rows: Flags = np.ones(self.shape[0], bool) if rows is None else np.array(rows)
        if self.rows.dtype != bool or self.rows.shape != self.shape[:1]:
            raise InputError("`rows` must hold one boolean for each row of the matrix.")
        if np.diff(self.by_row.indptr)[~self.rows].any():
            raise InputError("A row that takes no part in a block must have no cells in it.")

    @cached_property
    def by_column(self) -> csr_array:
        """The transposed matrix."""
        return self.by_row.T.tocsr()


def _pattern(matrix: csr_array | csr_matrix) -> csr_array:
    """A private copy of where the ones are. The kernels rely on these checks for memory safety."""
    if not issparse(matrix) or matrix.format != "csr" or matrix.ndim != 2:
        raise InputError("The matrix must be a two-dimensional SciPy CSR matrix; convert it with `.tocsr()`.")
    if max(matrix.shape) > MAX_SIDE:
        raise LimitError(f"The matrix may have at most {MAX_SIDE:,} rows and as many columns.")
    indptr, indices = matrix.indptr, matrix.indices
    if (
        len(indptr) != matrix.shape[0] + 1
        or (indptr[0], indptr[-1], len(matrix.data)) != (0, len(indices), len(indices))
        or (indptr[1:] < indptr[:-1]).any()
        or (len(indices) and not 0 <= indices.min() <= indices.max() < matrix.shape[1])
    ):
        raise InputError("The matrix is damaged: its indices point outside it. Build it again.")
    ones = matrix.data == 1
    kind = np.int32 if len(indices) <= MAX_SIDE else np.int64
    pattern = csr_array((ones, indices.astype(kind), indptr.astype(kind)), shape=matrix.shape)
    if not ones.all():
        if matrix.data[~ones].any():
            raise InputError("The matrix must hold only zeros and ones; pass `matrix > 0`.")
        pattern.eliminate_zeros()
    pattern.sum_duplicates()
    return pattern


@dataclass(frozen=True)
class Block:
    """Columns that share a confidence. With `c = alpha` on a cell and 1 elsewhere, they add to the loss

    sum_uj weight_j c_uj (x_uj - p_u . q_j)^2 + sum_j regularization_j |q_j|^2.
    """

    cells: Cells
    alpha: float
    regularization: float | Floats
    """One number, or one for each column."""
    weight: float | Floats = 1.0
    """Likewise. A column of weight zero has no effect, and its factors are zero."""

    def __post_init__(self) -> None:
        if not 0 < self.alpha <= MAX_ALPHA:
            raise InputError(f"`alpha` must be above 0, and at most {MAX_ALPHA:g}.")

    @cached_property
    def ridges(self) -> Factors:
        """The regularization of each column."""
        return broadcast_setting(self.regularization, self.cells.shape[1], "regularization")

    @cached_property
    def weights(self) -> Factors:
        """The weight of each column."""
        return broadcast_setting(self.weight, self.cells.shape[1], "weight")


@dataclass(frozen=True)
class Solution:
    """The factors of the rows and of the columns."""

    rows: Factors
    columns: tuple[Factors, ...]
    """The column factors of each block."""


def broadcast_setting(value: float | Floats, count: int, name: str) -> Factors:
    """Check a setting, and repeat it for each of `count` rows or columns if it is one number."""
    values = np.asarray(value)
    if values.shape not in ((), (count,)):
        raise InputError(f"`{name}` must be one number" + (f", or {count:,} of them." if count > 1 else "."))
    if not ((values >= 0) & (values <= MAX_SETTING)).all():
        raise InputError(f"`{name}` must lie between 0 and {MAX_SETTING:g}.")
    return np.full(count, values, np.float32)


def check_job(blocks: Sequence[Block], factors: int, iterations: int, threads: int | None) -> int:
    """Refuse what no engine can do. Returns the number of threads to use."""
    threads = cores() if threads is None else threads
    for name, number in ("factors", factors), ("iterations", iterations), ("threads", threads):
        if not isinstance(number, Integral) or number < 1:
            raise InputError(f"`{name}` must be a whole number, 1 or more.")
    if factors > MAX_FACTORS:
        raise LimitError(f"`factors` may be at most {MAX_FACTORS}.")
    if len({block.cells.shape[0] for block in blocks}) != 1:
        raise InputError("There must be a block, and every block must have the same rows.")
    if len(blocks) > MAX_BLOCKS or sum(block.cells.shape[1] for block in blocks) > MAX_SIDE:
        raise LimitError(f"There may be at most {MAX_BLOCKS} blocks, with {MAX_SIDE:,} columns in all.")
    return threads
