"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Factors: TypeAlias = NDArray[np.float32]
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[Any]
"""Strings. Users' text is held as objects, since NumPy's own strings are all as wide as the longest."""

NO_TIME = -(2**63)
"""Times are int64 seconds since 1970 in UTC; this value stands for a row without one."""
