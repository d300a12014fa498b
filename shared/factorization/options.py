"""The engines' names and limits."""

from enum import StrEnum

MAX_FACTORS = 256
EXTRA_COLUMNS = 2
"""A model of `factors` factors has exactly this many more columns, for biases."""


class Engine(StrEnum):
    """The algorithm that finds the factors."""

    ALS = "als"
    IMPLICIT = "implicit"
    BAYES = "bayes"
