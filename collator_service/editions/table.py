"""The cohort table: all that training may know of the population. It holds aggregates only."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shared.arrays import Integers
from shared.recipe.options import Signal
from shared.recipe.score_features import Profiles

NO_TERM = -1


@dataclass(frozen=True)
class CohortTable:
    """A binary tree. Nodes 0 to K - 1 are the cohorts, and node K + n joins the two nodes `merges[n]`."""

    merges: Integers
    """The most alike come first."""
    profiles: dict[Signal, Profiles]
    """The mean over each node's people."""
    typical: dict[Signal, Integers]
    """The terms that set each node apart, filled up with `NO_TERM`."""

    @property
    def count(self) -> int:
        return len(self.merges) + 1

    def level(self, groups: int) -> Integers:
        """The node above each cohort, when the tree is cut into at most this many groups."""
        nodes = np.arange(self.count)
        for step, children in enumerate(self.merges[: max(self.count - groups, 0)]):
            nodes[np.isin(nodes, children)] = self.count + step
        return nodes

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "merges": self.merges,
            **{f"places_{signal}": self.profiles[signal].embedding for signal in Signal},
            **{f"activity_{signal}": self.profiles[signal].activity for signal in Signal},
            **{f"typical_{signal}": self.typical[signal] for signal in Signal},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(
            arrays["merges"],
            {signal: Profiles(arrays[f"places_{signal}"], arrays[f"activity_{signal}"]) for signal in Signal},
            {signal: arrays[f"typical_{signal}"] for signal in Signal},
        )
