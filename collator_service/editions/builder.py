"""Builds editions and draws newcomers. The only path from log rows to what a `cohort` job reads."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from collator_service.editions.draws import draw
from collator_service.editions.ledger import Arrays, CaughtUp, Edition, Ledger
from collator_service.logs.reports import Vocabulary
from collator_service.logs.store import LogStore
from collator_service.state import State
from shared import conditions
from shared.arrays import Factors, Integers
from shared.conditions import DAY
from shared.errors import InputError
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.recipe.options import Signal
from shared.storage.clock import Clock
from shared.storage.files import locked

if TYPE_CHECKING:  # loaded only when someone is drawn, since it brings the solver
    from collator_service.editions.cohorts import CohortAssigner

NEWCOMER_DAYS = 14
"""A person is drawn only once in an edition, so their draw waits until there is some browsing to go on."""
GROWTH_FOR_NEW_EDITION = 4
"""An edition that no store has seen is replaced once the population has grown by this factor."""
CATCH_UP_SECONDS = 2 * 3600
SLICE_PEOPLE = 200_000
"""The centres are found in a random sample of this many people, and rows are read for this many at a time."""


class Editions:
    """Decides when an edition begins and ends, and when a person is drawn."""

    def __init__(
        self, state: State, parallel_map: ParallelMap = serial_map, progress: Progress = silent
    ) -> None:
        self.ledger = Ledger(state.editions)
        self._lock = partial(locked, state.lock("editions"), progress=progress)
        self._logs, self._clock = LogStore.of(state), Clock(state.logs)
        self._parallel_map = parallel_map

    def prepare(self, min_population: int) -> None:
        """Before a job: catch up, and build an edition if one is due and there are enough people."""
        with self._lock():
            population = self._logs.population()
            enough = population >= max(min_population, conditions.current().least_cohort)
            if enough and _is_due(self.ledger.latest(), population, self._clock.read().earliest):
                self._build()
            self._catch_up()

    def may_serve(self, edition: Edition) -> bool:
        """Whether the edition is surely current. While the clock is in doubt, it is kept but not served."""
        return edition.cohorts > 0 and self._clock.read().latest < edition.ends

    def refresh(self, interval_days: int) -> None:
        """Build an edition for the operator, unless stores have a current one that is younger than this."""
        with self._lock():
            edition, min_cohort = self.ledger.latest(), conditions.current().least_cohort
            if edition and edition.cohorts and edition.served and interval_days:
                wait = min(edition.built + interval_days * DAY, edition.ends) - self._clock.read().earliest
                if wait > 0:
                    raise InputError(
                        f"The next edition may be built in {math.ceil(wait / DAY)} days (refresh_days is "
                        f"{interval_days}). Each one gives stores another look at every person. "
                        "To accept that now, add --early."
                    )
            if self._logs.population() < min_cohort:
                raise InputError(f"An edition needs {min_cohort} people or more. Ingest more logs first.")
            self._build()

    def catch_up(self) -> None:
        """End an edition whose time is up. Otherwise merge the draws of merged people, and draw newcomers."""
        with self._lock():
            self._catch_up()

    def withdraw(self) -> int | None:
        """End the current edition, because rows that shaped it were purged. Returns its number, if any."""
        with self._lock():
            edition = self.ledger.latest()
            self.ledger.end(withdrawn=True)
        return edition.number if edition and edition.cohorts else None

    def forget(self, people: list[int], identifiers: list[bytes]) -> None:
        """Delete the draws of people who were erased."""
        with self._lock():
            self._catch_up()
            self.ledger.forget(people, identifiers)

    def _build(self) -> None:
        from collator_service.editions.clustering import tally_of
        from collator_service.editions.cohorts import MAX_COHORTS, first_members, fit_assigner

        minimums, people = conditions.current(), self._logs.people()
        purpose = f"edition {len(self.ledger.editions()) + 1}"
        rng = np.random.default_rng(conditions.secret_seed(purpose))
        sample = people[rng.permutation(len(people)) < SLICE_PEOPLE]
        vocabulary = self._logs.vocabulary(minimums.least_support, sample)
        browsing = self._logs.browsing(sample, vocabulary)
        count = min(MAX_COHORTS, max(len(people) // minimums.least_cohort, 1))
        (assigner,) = self._parallel_map(
            partial(fit_assigner, count=count, seed=int(rng.integers(2**63))), [browsing]
        )

        is_everyone = len(sample) == len(people)
        cosines = assigner.cosines(browsing) if is_everyone else self._cosines(people, assigner, vocabulary)
        sensitive = self._logs.sensitive(people)
        members = first_members(cosines, sensitive, rng)
        count = int(members.max()) + 1
        parts: dict[str, Arrays] = {
            "assigner": assigner.to_arrays(),
            "vocabulary": {signal.value: terms for signal, terms in vocabulary.items()},
            "tally": {"tally": tally_of(members, count, sensitive)},
        }
        draws = draw(members, count, f"draws of {purpose}")
        self.ledger.publish(count, parts, people, draws, self._clock.read().latest)

    def _catch_up(self) -> None:
        edition, last = self.ledger.latest(), self.ledger.caught_up()
        if not edition or not edition.cohorts:
            return
        revision, now = self._logs.revision(), self._clock.read()
        if now.earliest >= edition.ends:
            self.ledger.end()
            return
        if now.is_settled and edition.built > now.latest:
            self.ledger.backdate(now.latest)
        if revision == last.revision and abs(now.earliest - last.time) < CATCH_UP_SECONDS:
            return
        # People are read before merges: whoever is merged in between then shows as having a draw.
        due = self._logs.people(first_seen_before=now.earliest - NEWCOMER_DAYS * DAY)
        merges = self._logs.merges(last.merges)
        self.ledger.merge((absorbed, survivor) for _, absorbed, survivor in merges)
        if self.ledger.is_holding():
            self.ledger.release(identified_people(self._logs))
        absorbed = np.array([absorbed for _, absorbed, _ in merges], np.int64)
        newcomers = due[~np.isin(due, np.concatenate([self.ledger.drawn_people(), absorbed]))]
        if len(newcomers):
            self._draw_newcomers(edition, newcomers, now.latest)
        self.ledger.record(CaughtUp(revision, merges[-1][0] if merges else last.merges, now.earliest))

    def _draw_newcomers(self, edition: Edition, people: Integers, now: float) -> None:
        """If no placing keeps the bound on sensitive categories, they all wait for the next catch-up."""
        from collator_service.editions.clustering import assign, tally_of
        from collator_service.editions.cohorts import CohortAssigner

        purpose, count = f"newcomers/{edition.number}/{people[0]}", edition.cohorts
        vocabulary = {Signal(name): terms for name, terms in self.ledger.part("vocabulary").items()}
        cosines = self._cosines(people, CohortAssigner.from_arrays(self.ledger.part("assigner")), vocabulary)
        sensitive, tally = self._logs.sensitive(people), self.ledger.part("tally")["tally"]
        rng = np.random.default_rng(conditions.secret_seed(f"placing of {purpose}"))
        members = assign(cosines[:, :count], sensitive, tally, rng)
        if members is not None:
            parts = {"tally": {"tally": tally + tally_of(members, count, sensitive)}}
            self.ledger.add(parts, people, draw(members, count, purpose), now)

    def _cosines(self, people: Integers, assigner: CohortAssigner, vocabulary: Vocabulary) -> Factors:
        firsts = range(0, len(people), SLICE_PEOPLE)
        slices = (self._logs.browsing(people[first : first + SLICE_PEOPLE], vocabulary) for first in firsts)
        return np.vstack(list(self._parallel_map(assigner.cosines, slices)))


def identified_people(logs: LogStore) -> Iterator[tuple[bytes, int]]:
    """Every identifier in the log store, with its person."""
    after = 0
    while (page := logs.identifiers(after, SLICE_PEOPLE, opaque=True))[0]:
        serials, identifiers = page
        yield from zip(identifiers, logs.people_of(serials).tolist(), strict=True)
        after = serials[-1]


def _is_due(edition: Edition | None, population: int, now: float) -> bool:
    """Whether an edition may be built without asking the operator."""
    if edition is None or now >= edition.ends:
        return True
    if edition.cohorts:
        return not edition.served and population >= GROWTH_FOR_NEW_EDITION * edition.population
    # After an upgrade or a restore the operator has been told. After a purge, another look is their choice.
    return not (edition.withdrawn and edition.served)
