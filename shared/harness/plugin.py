"""pytest fixtures. Installing Sidelight registers them.

Every pytest run in the environment loads this file, so it imports `shared` only inside a fixture.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from shared.harness.pairs import Pair
    from shared.harness.sample import Sample

DOZEN: dict[str, Any] = {
    "min_matched": 6,
    "least_cohort": 4,
    "least_support": 2,
    "collator_seed": 1,
    "store_seed": 2,
}
"""What lets a dozen customers train, and train the same way each time."""


def pytest_configure(config: pytest.Config) -> None:
    """Register the `sidelight` mark."""
    config.addinivalue_line(
        "markers", "sidelight(**options): options of `shared.harness.pair` for `sidelight_pair`"
    )


@pytest.fixture
def sidelight_sample(tmp_path: Path) -> Sample:
    """Generated orders and logs of a dozen people."""
    from shared.harness import write_sample

    return write_sample(tmp_path / "sample", people=12)


@pytest.fixture
def sidelight_pair(
    request: pytest.FixtureRequest, sidelight_sample: Sample, tmp_path: Path
) -> Iterator[Pair]:
    """A running pair with the sample's logs. `@pytest.mark.sidelight(...)` changes any option."""
    from shared.harness import pair

    options: dict[str, Any] = DOZEN | {"logs": [sidelight_sample.logs], "directory": tmp_path / "pair"}
    for marker in reversed(list(request.node.iter_markers("sidelight"))):  # the module's, then the test's
        if marker.args:
            raise pytest.UsageError('The sidelight mark takes options by name, such as release="exact".')
        options |= marker.kwargs
    with pair(**options) as running:
        yield running
        # A store is never told why a job broke, so a failing test needs the collator's side.
        request.node.add_report_section("teardown", "collator log", running.collator_log.read_text())
