"""One call for every engine, and the `implicit` library as one of them."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, csr_matrix, hstack

from shared.arrays import Factors, Floats
from shared.errors import InputError
from shared.factorization.als import fit
from shared.factorization.bayes import fit_bayes
from shared.factorization.blocks import Block, Cells, Solution, broadcast_setting, check_job
from shared.factorization.native.threads import one_blas_thread
from shared.factorization.options import Engine
from shared.progress import Progress, silent


def factorize(
    matrix: csr_array | csr_matrix | Cells,
    *,
    factors: int,
    alpha: float,
    regularization: float,
    iterations: int,
    blocks: Sequence[Block] = (),
    engine: Engine = Engine.ALS,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
    row_regularization: float | Floats | None = None,
    column_regularization: float | Floats | None = None,
    prior: Floats | None = None,
    start: Solution | None = None,
) -> tuple[Factors, Factors]:
    """Factor a binary matrix into `(P, Q)`, whose rows' dot products score its rows against its columns.

    With the first five arguments alone, and `c = alpha` on a one and 1 on a zero, this minimises

        sum_ui c_ui (x_ui - p_u . q_i)^2 + regularization (|P|^2 + |Q|^2),

    as the ALS of `implicit` does. `blocks` are further columns, whose factors are dropped. The last four
    arguments, which only the ALS engine takes, are those of `fit` and `Block`. The Bayesian engine has
    no use for `alpha` and `regularization`, and adds two columns of biases.
    """
    cells = matrix if isinstance(matrix, Cells) else Cells(matrix)
    broadcast_setting(regularization, 1, "regularization")
    first = Block(cells, alpha, regularization if column_regularization is None else column_regularization)
    if engine == Engine.ALS:
        solution = fit(
            [first, *blocks],
            factors=factors,
            regularization=regularization if row_regularization is None else row_regularization,
            iterations=iterations,
            prior=prior,
            start=start,
            seed=seed,
            threads=threads,
            progress=progress,
        )
        return solution.rows, solution.columns[0]

    other = {Engine.IMPLICIT: _fit_implicit, Engine.BAYES: fit_bayes}[Engine(engine)]
    if any(given is not None for given in (row_regularization, column_regularization, prior, start)):
        raise InputError(f"The {engine} engine takes no prior, start, or ridge per row or column; use als.")
    threads = check_job([first, *blocks], factors, iterations, threads)
    return other([first, *blocks], factors, iterations, seed, threads, progress)


def _fit_implicit(
    blocks: Sequence[Block], factors: int, iterations: int, seed: int, threads: int, progress: Progress
) -> tuple[Factors, Factors]:
    """Return the factors of the rows and of the first block's columns.

    `implicit` weighs every blank alike and has one ridge, the first block's. So a block's weight only
    scales the confidence of its cells, and a row that takes no part in it is read as all zeros.
    """
    from implicit.cpu.als import AlternatingLeastSquares  # Slow to import, and seldom used.
    from implicit.recommender_base import ModelFitError

    first = blocks[0]
    if not first.cells.by_row.nnz:
        height, width = first.cells.shape
        return np.zeros((height, factors), np.float32), np.zeros((width, factors), np.float32)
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
