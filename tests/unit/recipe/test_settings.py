import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.recipe.hyperparameters import RANGES, Settings
from shared.recipe.options import Signal

NUMBERS = Settings().to_numbers()


def test_numbers_carry_every_setting():
    chosen = Settings(0.5, 0.25).weighing({Signal.QUERY: 2.0})
    assert Settings.from_numbers(chosen.to_numbers()) == chosen
    assert chosen.browsing_weights() == {"host": 0, "query": 2, "topic": 0}


@pytest.mark.parametrize("numbers", [(), NUMBERS[:-1], (*NUMBERS, 0.0)])
def test_another_length_is_refused(numbers):
    with pytest.raises(ValueError, match="numbers"):
        Settings.from_numbers(numbers)


@pytest.mark.fuzz
@settings(derandomize=True, deadline=None)
@given(st.integers(0, len(NUMBERS) - 1), st.floats() | st.sampled_from([math.nan, math.inf, -math.inf]))
def test_a_number_passes_only_within_its_range(place, number):
    numbers = (*NUMBERS[:place], number, *NUMBERS[place + 1 :])
    least, greatest = list(RANGES.values())[place]
    if math.isfinite(number) and least <= number <= greatest:
        assert Settings.from_numbers(numbers).to_numbers() == numbers
    else:
        with pytest.raises(ValueError, match="must be between"):
            Settings.from_numbers(numbers)
