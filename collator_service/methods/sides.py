"""The trainer's only input from the collator's side: people's own browsing, or one label for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from collator_service.browsing import Browsing, Timeline
from collator_service.embedding import fit_space, only
from shared import conditions
from shared.arrays import Integers
from shared.recipe.options import Plan, Signal
from shared.recipe.score_features import Profiles

PAPER_SUPPORT = {Signal.HOST: (15, 400), Signal.QUERY: (5, 2000)}
"""The fewest and the most matched customers of a term, from section IV-A of the paper."""


@dataclass(frozen=True)
class Seen:
    """The matched customers' browsing, as the methods read it."""

    terms: Browsing = field(default_factory=dict)
    """Matched customers by terms, for each signal that has any."""
    profiles: dict[Signal, Profiles] = field(default_factory=dict)
    timelines: dict[Signal, Timeline] = field(default_factory=dict)
    """Their rows count among all customers, and their columns are those of `terms`."""


@dataclass(frozen=True)
class CohortSide:
    """Each matched customer's draw, and nothing else that comes from browsing."""

    rows: Integers
    """The matched customers' row numbers, distinct and sorted."""
    draws: Integers

    def see(self, signals: Sequence[Signal], plan: Plan) -> Seen:
        """The label is a customer's one term. It stands under the first signal that the store asked for."""
        labels = np.unique(self.draws)
        if not signals or len(labels) < 2:
            return Seen()
        one_hot = (self.draws[:, None] == labels).astype(np.float32)
        profiles = Profiles(one_hot - one_hot.mean(axis=0), np.ones(len(one_hot), np.float32))
        return Seen({signals[0]: csr_array(one_hot)}, {signals[0]: profiles})


@dataclass(frozen=True)
class ExactSide:
    """Each matched customer's own hosts, queries and topics."""

    rows: Integers
    """The matched customers' row numbers, distinct and sorted."""
    browsing: Browsing
    timelines: dict[Signal, Timeline]
    """Their rows count within `rows`, as those of `browsing` do."""

    def see(self, signals: Sequence[Signal], plan: Plan) -> Seen:
        """The terms of these signals that enough matched customers share."""
        terms, timelines = {}, {}
        for signal in signals:
            if signal in self.browsing and len(columns := _supported(self.browsing[signal], signal, plan)):
                terms[signal] = only(self.browsing[signal], columns)
                timelines[signal] = self._timeline(signal, columns)
        profiles = fit_space(terms, plan.seed).profiles(terms) if terms and plan.blends else {}
        return Seen(terms, profiles, timelines)

    def _timeline(self, signal: Signal, columns: Integers) -> Timeline:
        nothing = self.rows[:0]
        events = self.timelines.get(signal, Timeline(nothing, nothing, nothing))
        kept = np.isin(events.columns, columns)
        return Timeline(
            self.rows[events.rows[kept]], np.searchsorted(columns, events.columns[kept]), events.times[kept]
        )


def _supported(terms: csr_array, signal: Signal, plan: Plan) -> Integers:
    """The columns that enough matched customers share, and under the paper's preset not too many."""
    fewest, most = PAPER_SUPPORT.get(signal, (0, np.inf)) if plan.follows_paper else (0, np.inf)
    support = np.bincount(terms.indices, minlength=terms.shape[1])
    return np.flatnonzero((support >= max(fewest, conditions.current().least_support)) & (support <= most))
