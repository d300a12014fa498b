"""What a store may ask of an evaluation."""

from dataclasses import dataclass
from enum import StrEnum

from shared.errors import InputError
from shared.options import option

LONGEST_LIST = 100
MAX_TEST_CUSTOMERS = 20_000


class Hide(StrEnum):
    """Which purchases a test hides."""

    AUTO = "auto"
    RANDOM = "random"
    LATEST = "latest"


@dataclass(frozen=True)
class EvaluationOptions:
    """How a test is set."""

    hold_out: Hide = option(
        Hide.AUTO, "Hide the latest orders, or random purchases. 'auto' is by date if it can."
    )
    k: int = option(20, "The length of the recommendation lists that are judged.")
    test_customers: int = option(4000, "Test at most this many customers.")
    seed: int = option(0, "Picks the test customers and their hidden purchases.")
    quick: bool = option(False, "Skip the coverage curve and the learning curve.")
    note: str = option("", "Text to show at the top of the page.")

    def __post_init__(self) -> None:
        if not 1 <= self.k <= LONGEST_LIST:
            raise InputError(f"--k must be between 1 and {LONGEST_LIST}.")
        if not 1 <= self.test_customers <= MAX_TEST_CUSTOMERS:
            raise InputError(f"--test-customers must be between 1 and {MAX_TEST_CUSTOMERS:,}.")
        if self.seed < 0:
            raise InputError("--seed must not be negative.")
