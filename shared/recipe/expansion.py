"""Algorithm 1 of the paper: factorise `[purchases | browsing]`, and drop the columns of browsing."""

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Flags
from shared.factorization import Block, Cells, factorize
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Plan, Signal

ITERATIONS = 10
GROWTH = 0.7
"""A row's ridge grows as this power of its number of cells (Rendle et al., RecSys 2022)."""
CUSTOMER_PADDING, COLUMN_PADDING = 2, 3
"""Added to those numbers, so that the rows about which least is known are shrunk the most."""


def expand(
    plan: Plan, terms: dict[Signal, Cells], purchases: csr_array, settings: Settings, kept: Flags | None
) -> tuple[Factors, Factors]:
    """Factorise the purchases beside the terms of each signal that has a weight, which may be none."""
    bought = Cells(purchases)
    alpha = _alpha(plan, bought, settings)
    ridge = alpha * settings.regularization
    load, buyers = purchases.sum(axis=1) + CUSTOMER_PADDING, purchases.sum(axis=0) + COLUMN_PADDING
    if not plan.ridge_per_row:
        ridge *= float(load.mean() * buyers.mean()) ** (GROWTH / 2)

    blocks = []
    for signal, weight in settings.signals.items():
        cells = terms[signal]
        if plan.follows_paper:
            blocks.append(Block(cells, alpha, ridge))
            continue
        # How many purchases one cell of this signal is worth.
        worth = weight * purchases.nnz * float(cells.rows.mean()) / cells.by_row.nnz
        growth = (np.diff(cells.by_column.indptr) + COLUMN_PADDING) ** GROWTH if plan.ridge_per_row else 1
        own_alpha = _alpha(plan, cells, settings)
        blocks.append(Block(cells, own_alpha, ridge * worth * growth, worth * alpha / own_alpha))
        load = load + worth * np.diff(cells.by_row.indptr)

    return factorize(
        bought,
        factors=plan.factors,
        alpha=alpha,
        regularization=ridge,
        iterations=ITERATIONS,
        blocks=blocks,
        engine=plan.engine,
        seed=plan.seed,
        row_regularization=ridge * load**GROWTH if plan.ridge_per_row else None,
        column_regularization=ridge * buyers**GROWTH if plan.ridge_per_row else None,
    )


def _alpha(plan: Plan, cells: Cells, settings: Settings) -> float:
    """The weight of a cell at which all cells together weigh `confidence` times all blanks."""
    if plan.is_bayesian:  # It draws as many blanks as there are cells.
        return 1.0
    return 1 + settings.confidence * int(cells.rows.sum()) * cells.shape[1] / max(cells.by_row.nnz, 1)
