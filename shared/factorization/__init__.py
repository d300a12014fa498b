"""One-class matrix factorisation."""

from shared.factorization.als import fit
from shared.factorization.blocks import MAX_FACTORS, Block, Cells, Solution
from shared.progress import silent
from shared.recipe.options import Engine

__all__ = ["MAX_FACTORS", "Block", "Cells", "Solution", "factorize", "fit"]


def factorize(
    matrix,
    *,
    factors,
    alpha,
    regularization,
    iterations,
    blocks=(),
    engine=Engine.ALS,
    seed=0,
    threads=None,
    progress=silent,
    row_regularization=None,
    column_regularization=None,
    prior=None,
    start=None,
):
    cells = matrix if isinstance(matrix, Cells) else Cells(matrix)
    first = Block(cells, alpha, regularization if column_regularization is None else column_regularization)
    s = fit(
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
    return s.rows, s.columns[0]
