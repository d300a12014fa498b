from .als import fit as fit
from .blocks import Block as Block
from .blocks import Cells as Cells
from .blocks import Solution as Solution
from .calibration import probability as probability
from .engines import factorize as factorize
from .options import MAX_FACTORS as MAX_FACTORS
