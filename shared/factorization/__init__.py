"""One-class matrix factorisation. docs/solver.md describes the loss, the engines and the method."""

from shared.factorization.als import fit
from shared.factorization.blocks import MAX_FACTORS, Block, Cells, Solution
from shared.factorization.calibration import probability
from shared.factorization.engines import factorize

__all__ = ["MAX_FACTORS", "Block", "Cells", "Solution", "factorize", "fit", "probability"]
