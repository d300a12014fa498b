"""The linear algebra that both parties need beyond NumPy's own."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numpy as np

from shared.arrays import Factors, Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def unit[Rows: Floats](rows: Rows) -> Rows:
    """Each row divided by its length. A zero row stays zero."""
    return cast(Rows, rows / np.maximum(np.sqrt(np.vecdot(rows, rows)), 1e-15)[..., None])


def unit_rows(matrix: csr_array) -> csr_array:
    """`unit` for a sparse matrix."""
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return (matrix * (1 / np.where(lengths > 0, lengths, 1))[:, None]).tocsr()


def subspace_iteration(
    gram: Callable[[Factors], Factors], axes: Factors, rounds: int, floor: float
) -> tuple[Factors, Floats]:
    """A randomised SVD of X, from random `axes` (Halko, Martinsson and Tropp, SIAM Review 2011).

    `gram` multiplies by X'X. Returns the leading right singular vectors, and the fourth powers of their
    singular values. A power below `floor` times the greatest is raised to that, so noise is not blown up.
    """
    for _ in range(rounds):
        axes = gram(axes)
        values, turn = np.linalg.eigh((axes.T @ axes).astype(np.float64))
        values = np.maximum(values[::-1], floor * values[-1] + 1e-20)
        axes = axes @ (turn[:, ::-1] / np.sqrt(values)).astype(np.float32)
    return axes, values
