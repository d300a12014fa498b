"""One call for every engine."""

from collections.abc import Sequence

from scipy.sparse import csr_array, csr_matrix

from shared.arrays import Factors, Floats
from shared.errors import InputError
from shared.factorization.als import fit
from shared.factorization.bayes import fit_bayes
from shared.factorization.blocks import Block, Cells, Solution, check_job, one_each
from shared.factorization.implicit_als import fit_implicit
from shared.progress import Progress, silent
from shared.recipe.options import Engine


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
    one_each(regularization, 1, "regularization")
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

    other = {Engine.IMPLICIT: fit_implicit, Engine.BAYES: fit_bayes}[Engine(engine)]
    if any(given is not None for given in (row_regularization, column_regularization, prior, start)):
        raise InputError(f"The {engine} engine takes no prior, start, or ridge per row or column; use als.")
    threads = check_job([first, *blocks], factors, iterations, threads)
    return other([first, *blocks], factors, iterations, seed, threads, progress)
