"""Rows of one side of the factorisation that share their dense term, and so one eigenbasis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Floats, Integers
from shared.factorization.native import als_kernels
from shared.factorization.native.threads import KernelRunner, aligned, padded, partition, width_for

SPARE_ROWS = 3


@dataclass(frozen=True)
class CellIndex:
    """One side's cells, block after block, as positions among the other side's rows."""

    indices: Integers
    bounds: Integers
    """Rows by blocks by two: where the cells begin and end in `indices`."""
    alphas: Factors
    """For each block."""
    targets: Factors
    """For each position, what its cells should score. Empty if that is up to the row."""

    @classmethod
    def of(cls, matrices: Sequence[csr_array], alphas: Sequence[float], targets: Factors) -> CellIndex:
        """Index matrices that stand side by side."""
        indices = np.zeros(sum(matrix.nnz for matrix in matrices) + als_kernels.SPARE, np.int32)
        bounds = np.empty((matrices[0].shape[0], len(matrices), 2), np.int64)
        cell = column = 0
        for block, matrix in enumerate(matrices):
            np.add(matrix.indices, column, out=indices[cell : cell + matrix.nnz])
            bounds[:, block, 0], bounds[:, block, 1] = matrix.indptr[:-1], matrix.indptr[1:]
            bounds[:, block] += cell
            cell, column = cell + matrix.nnz, column + matrix.shape[1]
        return cls(
            indices, bounds, np.array(alphas, np.float32), targets[:0] if (targets == 1).all() else targets
        )


class FactorGroup:
    """The factors of the rows, or columns, at `positions`, which all have the same partners.

    The factors are `values @ basis.T`: they stay in the basis in which they were last solved.
    """

    def __init__(
        self,
        cells: CellIndex,
        positions: Integers,
        factors: int,
        ridges: Factors,
        targets: Factors,
        prior: Floats | None = None,
    ) -> None:
        self.cells, self.positions, self.ridges = cells, positions, ridges
        self.width = width_for(factors)
        counts = np.diff(cells.bounds).sum(axis=(1, 2))
        self.cuts = partition(counts)
        # A target of zero tells the kernel that nothing but the prior pulls the row.
        self.targets = targets * (counts > 0)
        self.values = aligned(len(positions) + SPARE_ROWS, self.width)
        self.prior = self.values[:0] if prior is None else padded(prior, *self.values.shape)
        self.basis: Floats = np.eye(factors)
        self.gram: Floats = np.zeros((factors, factors))

    def start_from(self, factors: Floats | Integers, scales: Factors) -> None:
        """Set each row to its `factors` times its scale."""
        values = self.values[: len(self.positions), : len(self.basis)]
        np.multiply(factors, scales[:, None], out=values)
        self.gram = (values.T @ values).astype(float)

    def solve(
        self, partners: Sequence[FactorGroup], fixed: Factors, relaxation: float, run: KernelRunner
    ) -> None:
        """Improve every row against the other side's `partners`, which are first copied into `fixed`.

        All blanks together add the partners' Gram matrix to each row's equations. In its eigenbasis that
        term is diagonal, so it costs next to nothing, and its inverse is a good preconditioner.
        """
        found, basis = np.linalg.eigh(sum((partner.gram for partner in partners), np.zeros_like(self.gram)))
        eigenvalues = np.ones(self.width, np.float32)
        # Below this floor an eigenvalue is rounding error, which must not be divided by.
        eigenvalues[: len(found)] = np.maximum(found, max(1e-6 * found[-1], 1e-12))
        for partner in partners:
            partner._rotate(basis, fixed, partner.positions, run)

        grams = aligned((len(self.cuts) - 1) * self.width, self.width)
        cells = self.cells
        run(
            als_kernels.solve_kernel(self.width),
            self.cuts,
            *(self.values, self._square(self.basis.T @ basis), self.prior, self._square(basis)),
            *(self.ridges, self.targets, cells.bounds.ravel(), cells.indices, cells.alphas),
            *(fixed, cells.targets, eigenvalues, relaxation, grams),
        )
        lower = grams.reshape(-1, self.width, self.width).sum(axis=0, dtype=float)[: len(found), : len(found)]
        self.basis, self.gram = basis, basis @ (np.tril(lower) + np.tril(lower, -1).T) @ basis.T

    def finish(self, run: KernelRunner) -> Factors:
        """Return the factors. They overwrite `values`, so the group cannot be used again."""
        self._rotate(np.eye(len(self.basis)), self.values, np.arange(len(self.positions)), run)
        return self.values[: len(self.positions), : len(self.basis)]

    def _rotate(self, basis: Floats, out: Factors, positions: Integers, run: KernelRunner) -> None:
        change = self._square(self.basis.T @ basis)
        run(als_kernels.rotation_kernel(self.width), self.cuts, self.values, change, out, positions)

    def _square(self, matrix: Floats) -> Factors:
        return padded(matrix, self.width, self.width)


def balance(rows: Sequence[FactorGroup], columns: Sequence[FactorGroup]) -> None:
    """Replace `P, Q` by `P A, Q A^-T`, which leaves every score alone, for the `A` that costs least ridge.

    ALS by itself takes many iterations to shift size from one side to the other. With `S` and `T` the sides'
    Gram matrices times their ridges, `S = L L'` and `L' T L = V E V'`, the best `A` is `L^-T V E^(1/4)`.
    That needs one ridge for each group and no prior; otherwise nothing is done.
    """
    if not rows or any(len(p.prior) or not len(p.ridges) or np.ptp(p.ridges) for p in (*rows, *columns)):
        return
    s, t = (np.sum([float(p.ridges[0]) * p.gram for p in side], axis=0) for side in (rows, columns))
    if min(s.trace(), t.trace()) < 1e-20:
        return
    # The floor is above the Gram matrices' rounding errors, so that unused directions are not blown up.
    s, t = (gram + 1e-5 * gram.trace() * np.eye(len(gram)) for gram in (s, t))
    lower = np.linalg.cholesky(s)
    values, vectors = np.linalg.eigh(lower.T @ t @ lower)
    for_columns = lower @ vectors / values**0.25
    for side, change in (rows, np.linalg.inv(for_columns).T), (columns, for_columns):
        for group in side:
            group.basis, group.gram = change.T @ group.basis, change.T @ group.gram @ change
