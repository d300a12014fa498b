"""Join a store's purchases with what its release lets training see, then tune and train."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from collator_service.browsing import Timeline
from collator_service.embedding import only
from collator_service.methods import imputation
from collator_service.methods.sides import CohortSide, ExactSide
from shared import conditions
from shared.arrays import Factors, Flags, Integers
from shared.factorization import Cells
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.recipe.expansion import Expansion
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Engine, Method, Preset, Signal, TrainOptions
from shared.recipe.score_features import Profiles
from shared.recipe.training import Trained, train_with

PAPER_SUPPORT = {Signal.HOST: (15, 400), Signal.QUERY: (5, 2000)}
"""The fewest and the most matched customers of a term, from section IV-A of the paper."""


@dataclass(frozen=True)
class Imputing(Expansion):
    """Algorithm 2: factorise the purchases together with those that browsing stands for."""

    timelines: dict[Signal, Timeline] = field(default_factory=dict)
    times: Integers | None = None

    def embed(self, purchases: csr_array, settings: Settings, kept: Flags | None) -> tuple[Factors, Factors]:
        if not settings.signals:
            return super().embed(purchases, settings, kept)
        times = self.times if self.times is None or kept is None else self.times[kept]
        kind, signals = self.options.imputation, []
        for signal in settings.signals:
            terms, timeline = self.terms[signal].by_row, self.timelines.get(signal)
            signals.append((terms, imputation.imputation_function(kind, purchases, terms, timeline, times)))
        densified = imputation.densify(purchases, signals)
        _, items = super().embed(densified, settings.weighing({}), None)
        customers = imputation.customer_rows(purchases, densified, items)
        if self.options.engine == Engine.BAYES:  # Its last two columns multiply an item's bias and a one.
            customers[:, self.options.factors :] = 1, 0
        return customers, items


def train(
    purchases: csr_array,
    side: ExactSide | CohortSide,
    options: TrainOptions,
    *,
    times: Integers | None = None,
    settings: Settings | None = None,
    seed: int,
    progress: Progress = silent,
    parallel_map: ParallelMap = serial_map,
) -> Trained:
    """The joined model. It is tuned unless `settings` are given. `times` align with `purchases.indices`."""
    options, tuned = options.sized_for(purchases), options.preset == Preset.TUNED
    if tuned and settings is not None and not settings.signals:
        return train_with(Expansion(options, seed), purchases, settings, progress, parallel_map)

    seen = side.terms()
    columns = {s: _supported(seen[s], s, options) for s in Signal if s in options.signal and s in seen}
    browsing = {signal: only(seen[signal], kept) for signal, kept in columns.items() if len(kept)}
    matched = np.zeros(purchases.shape[0], bool)
    matched[side.rows] = True
    terms = {signal: Cells(_among_all(matrix, matched), matched) for signal, matrix in browsing.items()}
    profiles = side.profiles(browsing, seed) if browsing and tuned else {}
    profiles = {signal: _for_all(part, matched) for signal, part in profiles.items()}

    method = Expansion(options, seed, terms, profiles)
    if options.method == Method.IMPUTE:
        timelines = {}
        if options.needs_times and isinstance(side, ExactSide):
            timelines = {s: _renumbered(side.timelines.get(s), side.rows, columns[s]) for s in terms}
        method = Imputing(options, seed, terms, profiles, timelines, times)
    return train_with(method, purchases, settings, progress, parallel_map)


def _supported(terms: csr_array, signal: Signal, options: TrainOptions) -> Integers:
    """The columns that enough matched customers share."""
    least, most = PAPER_SUPPORT.get(signal, (0, np.inf)) if options.preset == Preset.PAPER else (0, np.inf)
    support = np.bincount(terms.indices, minlength=terms.shape[1])
    return np.flatnonzero((support >= max(least, conditions.current().least_support)) & (support <= most))


def _among_all(terms: csr_array, matched: Flags) -> csr_array:
    """The same rows, with an empty one for each unmatched customer."""
    starts = terms.indptr[np.concatenate([[0], np.cumsum(matched)])]
    return csr_array((terms.data, terms.indices, starts), shape=(len(matched), terms.shape[1]))


def _for_all(profiles: Profiles, matched: Flags) -> Profiles:
    """The same profiles, with zeros for each unmatched customer."""
    places = np.zeros((len(matched), profiles.places.shape[1]), np.float32)
    activity = np.zeros(len(matched), np.float32)
    places[matched], activity[matched] = profiles.places, profiles.activity
    return Profiles(places, activity)


def _renumbered(timeline: Timeline | None, rows: Integers, columns: Integers) -> Timeline:
    """The events of the supported columns, numbered as customers' rows and as those columns."""
    if timeline is None:
        return Timeline(rows[:0], rows[:0], rows[:0])
    kept = np.isin(timeline.columns, columns)
    return Timeline(
        rows[timeline.rows[kept]], np.searchsorted(columns, timeline.columns[kept]), timeline.times[kept]
    )
