"""One-class matrix factorisation. docs/solver.md describes the loss, the engines and the method."""

from shared.factorization.als import fit
from shared.factorization.blocks import MAX_FACTORS, Block, Cells, Solution
from shared.factorization.engines import factorize
from shared.factorization.odds import probability

__all__ = ["MAX_FACTORS", "Block", "Cells", "Solution", "factorize", "fit", "probability"]
