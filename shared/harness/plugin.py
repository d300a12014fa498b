"""pytest fixtures. Installing Sidelight registers them."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from shared import harness
from shared.harness.sample import Sample, write_sample

if TYPE_CHECKING:
    from shared.harness.pairs import Pair

DOZEN: dict[str, Any] = {
    "min_matched": 6,
    "least_cohort": 4,
    "least_support": 2,
    "collator_seed": 1,
    "store_seed": 2,
}
"""What lets a dozen customers train, and train the same way each time."""


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "sidelight(**options): options of `shared.harness.pair` for `sidelight_pair`"
    )


@pytest.fixture
def sidelight_sample(tmp_path: Path) -> Sample:
    """Generated orders and logs of a dozen people."""
    return write_sample(tmp_path / "sample", people=12)


@pytest.fixture
def sidelight_pair(
    request: pytest.FixtureRequest, sidelight_sample: Sample, tmp_path: Path
) -> "Iterator[Pair]":
    """A running pair with the sample's logs. `@pytest.mark.sidelight(...)` changes any option."""
    marker = request.node.get_closest_marker("sidelight")
    options: dict[str, Any] = DOZEN | {"logs": [sidelight_sample.logs], "directory": tmp_path / "pair"}
    with harness.pair(**options | (marker.kwargs if marker else {})) as running:
        yield running
