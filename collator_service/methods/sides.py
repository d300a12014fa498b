"""What each release lets training see of the matched customers."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from collator_service.browsing import Browsing, Timeline
from collator_service.editions.table import NO_TERM, CohortTable
from collator_service.embedding import fit_space
from shared import conditions
from shared.arrays import Integers
from shared.recipe.options import Signal
from shared.recipe.score_features import Profiles


@dataclass(frozen=True)
class ExactSide:
    """Each person's own hosts, queries and topics."""

    rows: Integers
    """The matched customers' row numbers, distinct and sorted."""
    browsing: Browsing
    timelines: dict[Signal, Timeline]
    """Rows count within `rows`, as those of `browsing` do."""

    def terms(self) -> Browsing:
        return self.browsing

    def profiles(self, terms: Browsing, seed: int) -> dict[Signal, Profiles]:
        return fit_space(terms, seed).profiles(terms)


@dataclass(frozen=True)
class CohortSide:
    """The cohort table and each person's draw."""

    rows: Integers
    """The matched customers' row numbers, distinct and sorted."""
    table: CohortTable
    draws: Integers

    def nodes(self) -> Integers:
        """Each customer's group. A store with few people gets few groups, or a group would name a person."""
        groups = len(self.rows) // conditions.current().least_cohort
        return self.table.level(groups)[self.draws]

    def terms(self) -> Browsing:
        """Where a method needs a person's terms, their group's typical ones stand in."""
        nodes, browsing = self.nodes(), {}
        for signal, typical in self.table.typical.items():
            cells = np.nonzero(typical != NO_TERM)
            ones = np.ones(len(cells[0]), np.float32)
            shape = (len(typical), typical.max() + 1)
            by_node = csr_array((ones, (cells[0].astype(np.int32), typical[cells])), shape=shape)
            browsing[signal] = by_node[nodes]
        return browsing

    def profiles(self, terms: Browsing, seed: int) -> dict[Signal, Profiles]:
        nodes, means = self.nodes(), self.table.profiles
        return {
            signal: Profiles(means[signal].places[nodes], means[signal].activity[nodes]) for signal in terms
        }
