"""Small operations on vectors that both training and scoring need."""

from typing import TypeVar

import numpy as np

from shared.arrays import Floats

Rows = TypeVar("Rows", bound=Floats)


def unit(rows: Rows) -> Rows:
    """Each row at length 1. A row of zeros stays as it is."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    scaled: Rows = rows / np.where(lengths, lengths, 1)
    return scaled


def traits(sizes: Floats | float, absences: Floats | float) -> Floats:
    """What sets the weights of item features for a customer: a constant, their activity and their presence.

    `sizes` counts the items that they have bought, and `absences` the periods since the last.
    """
    return np.stack(
        [np.ones_like(sizes), np.log(sizes / 10) / 2, np.exp2(-2 * np.minimum(absences, 20)) - 0.5], -1
    )
