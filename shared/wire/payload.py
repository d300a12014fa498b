"""An upload's payload: four little-endian arrays, end to end, cut into chunks by bytes alone.

| array | type | length |
|---|---|---|
| hashes | 32 bytes | customers |
| counts | uint32 | customers |
| items | uint32, ascending within a customer | purchases |
| times | int64 seconds; only for the `last` imputation | purchases |
"""

import numpy as np

from shared.wire.hashing import HASH_BYTES

COUNT_TYPE = np.dtype("<u4")
TIME_TYPE = np.dtype("<i8")


def section_sizes(customers: int, purchases: int, *, timed: bool) -> list[int]:
    """The bytes in each of the four arrays."""
    return [
        customers * HASH_BYTES,
        customers * COUNT_TYPE.itemsize,
        purchases * COUNT_TYPE.itemsize,
        purchases * TIME_TYPE.itemsize if timed else 0,
    ]
