"""Names for the array types that cross module boundaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Factors = NDArray[np.float32]
type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]
type Texts = NDArray[Any]
"""Strings. Users' text is held as objects, since NumPy's own strings are all as wide as the longest."""

NO_TIME = -(2**63)
"""Times are int64 seconds since 1970 in UTC; this value stands for a row without one."""
