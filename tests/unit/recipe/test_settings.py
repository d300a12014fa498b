import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.recipe.hyperparameters import RANGES, Settings
from shared.recipe.options import Signal

NUMBERS = tuple(Settings().to_dict().values())[:25]


def test_names_carry_every_setting():
    chosen = Settings(0.5, 0.25).weighing({Signal.QUERY: 2.0})
    assert Settings.from_dict(chosen.to_dict()) == chosen
    assert chosen.browsing_weights() == {"host": 0, "query": 2, "topic": 0}


def test_a_setting_that_one_party_lacks_breaks_nothing():
    assert Settings.from_dict({"confidence": 0.5, "from a later release": 1e9}) == Settings(0.5)


def test_the_list_of_version_1_keeps_its_meaning():
    named = Settings.from_numbers([(place + 1) / 100 for place in range(25)]).to_dict()
    names = [
        "confidence",
        "topic weight",
        "blend of buyers",
        "blend of plain",
        "blend of browsing of neighbours",
    ]
    assert [named[name] for name in names] == [0.01, 0.05, 0.06, 0.16, 0.25]


@pytest.mark.parametrize("numbers", [(), NUMBERS[:-1], (*NUMBERS, 0.0)])
def test_another_length_is_refused(numbers):
    with pytest.raises(ValueError, match="numbers"):
        Settings.from_numbers(numbers)


@pytest.mark.fuzz
@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(RANGES)), st.floats() | st.sampled_from([math.nan, math.inf, -math.inf]))
def test_a_number_passes_only_within_its_range(name, number):
    least, greatest = RANGES[name]
    if math.isfinite(number) and least <= number <= greatest:
        assert Settings.from_dict({name: number}).to_dict()[name] == number
    else:
        with pytest.raises(ValueError, match="must be between"):
            Settings.from_dict({name: number})
