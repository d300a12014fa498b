"""The `implicit` library as an engine."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix, hstack

from shared.arrays import Factors
from shared.errors import InputError
from shared.factorization.blocks import Block
from shared.factorization.native.threads import one_blas_thread
from shared.progress import Progress


def fit_implicit(
    blocks: Sequence[Block], factors: int, iterations: int, seed: int, threads: int, progress: Progress
) -> tuple[Factors, Factors]:
    """The rows, and the first block's columns.

    `implicit` weighs every blank alike and has one ridge, the first block's. So a block's weight only
    scales the confidence of its cells, and a row that takes no part in it is read as all zeros.
    """
    from implicit.cpu.als import AlternatingLeastSquares  # Slow to import, and seldom used.
    from implicit.recommender_base import ModelFitError

    first = blocks[0]
    if not first.cells.by_row.nnz:
        return np.zeros((first.cells.shape[0], factors), np.float32), np.zeros(
            (first.cells.shape[1], factors), np.float32
        )
    # Its confidence is the stored value itself, and its kernels take only `csr_matrix`.
    scaled = [b.cells.by_row.multiply(b.alpha * b.weights) for b in blocks if b is first or b.weights.any()]
    confidences = csr_matrix(hstack(scaled), dtype=np.float32)
    confidences.eliminate_zeros()
    with one_blas_thread():
        model = AlternatingLeastSquares(
            factors, float(first.ridges[0]), iterations=iterations, num_threads=threads, random_state=seed
        )
        try:
            model.fit(confidences, False, lambda done, *_: progress("factorizing", (done + 1) / iterations))
        except ModelFitError:
            raise InputError("`implicit` did not converge; raise the regularization.") from None
    return model.user_factors, model.item_factors[: first.cells.shape[1]].copy()
