"""Builds editions and draws newcomers. The only path from log rows to what a `cohort` job reads."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from collator_service.editions.ledger import Arrays, CaughtUp, Edition, Ledger
from collator_service.logs.reports import Vocabulary
from collator_service.logs.store import LogStore
from collator_service.state import State
from shared import conditions
from shared.arrays import Integers
from shared.conditions import DAY
from shared.errors import InputError
from shared.parallel.map import ParallelMap, serial_map
from shared.progress import Progress, silent
from shared.recipe.options import Signal
from shared.storage.state_dir import locked

if TYPE_CHECKING:  # loaded only when someone is drawn, since it brings the solver
    from collator_service.editions.cohorts import CohortAssigner

NEWCOMER_DAYS = 14
"""A person is drawn once only, so their draw waits until there is some browsing to go on."""
GROWTH_FOR_NEW_EDITION = 4
CATCH_UP_SECONDS = 2 * 3600
SLICE_PEOPLE = 200_000
"""Cohorts are cut from a random sample of this many; everyone else is sorted into them a slice at a time."""


class Editions:
    def __init__(
        self, state: State, parallel_map: ParallelMap = serial_map, progress: Progress = silent
    ) -> None:
        self.ledger = Ledger(state.editions)
        self._alone = partial(locked, state.lock("editions"), progress=progress)
        self._logs = LogStore(state.logs)
        self._spread = parallel_map

    def prepare(self, least_population: int) -> None:
        """Before a job: build an edition if there is none or the population has outgrown it."""
        with self._alone():
            edition, population = self.ledger.latest(), self._logs.population()
            if population >= max(least_population, conditions.current().least_cohort) and _is_due(
                edition, population
            ):
                self._build()
            self._catch_up()

    def refresh(self, interval_days: int) -> None:
        with self._alone():
            edition, least = self.ledger.latest(), conditions.current().least_cohort
            wait = (
                edition.built + interval_days * DAY - conditions.now() if edition and edition.cohorts else 0
            )
            if wait > 0:
                raise InputError(
                    f"The next edition may be built in {int(np.ceil(wait / DAY))} days (refresh_days is "
                    f"{interval_days}). Each one gives stores another look at every person."
                )
            if self._logs.population() < least:
                raise InputError(f"An edition needs {least} people or more. Ingest more logs first.")
            self._build()

    def catch_up(self) -> None:
        """Follow the log store: merge the draws of people who are one, and draw newcomers who are due."""
        with self._alone():
            self._catch_up()

    def forget(self, people: list[int], identifiers: list[bytes]) -> None:
        with self._alone():
            self._catch_up()
            self.ledger.forget(people, identifiers)

    def withdraw(self) -> int | None:
        """End the current edition, because rows that shaped it were purged. Returns its number, if any."""
        with self._alone():
            return self.ledger.withdraw()

    def _build(self) -> None:
        from collator_service.editions.cohorts import build_cohorts
        from collator_service.editions.draws import draw

        minimums, people, last = conditions.current(), self._logs.people(), self.ledger.latest()
        purpose = f"edition {last.number + 1 if last else 1}"
        random = np.random.default_rng(conditions.secret_seed(purpose))
        sampled = random.permutation(len(people)) < SLICE_PEOPLE
        vocabulary = self._logs.vocabulary(minimums.least_support, people[sampled])
        cohorts = build_cohorts(
            self._logs.browsing(people[sampled], vocabulary),
            least=minimums.least_cohort,
            seed=int(random.integers(2**63)),
            parallel_map=self._spread,
        )
        parts: dict[str, Arrays] = {
            "table": cohorts.table.to_arrays(),
            "sorter": cohorts.sorter.to_arrays(),
            "vocabulary": {signal.value: terms for signal, terms in vocabulary.items()},
        }
        members = np.empty(len(people), np.int64)
        members[sampled] = cohorts.members
        members[~sampled] = self._sort(people[~sampled], cohorts.sorter, vocabulary)
        count = cohorts.table.count
        self.ledger.publish(count, parts, people, draw(members, count, f"draws of {purpose}"))

    def _catch_up(self) -> None:
        edition, last = self.ledger.latest(), self.ledger.caught_up()
        revision, now = self._logs.revision(), conditions.now()
        if (
            not edition
            or not edition.cohorts
            or (revision == last.revision and now - last.time < CATCH_UP_SECONDS)
        ):
            return
        # People are read before merges: whoever is merged in between then shows as having a draw.
        due = self._logs.people(first_seen_before=now - NEWCOMER_DAYS * DAY)
        merges = self._logs.merges(last.merges)
        self.ledger.merge((absorbed, survivor) for _, absorbed, survivor in merges)
        if self.ledger.is_holding():
            self.ledger.release(identified_people(self._logs))
        absorbed = np.array([absorbed for _, absorbed, _ in merges], np.int64)
        newcomers = due[~np.isin(due, np.concatenate([self.ledger.drawn_people(), absorbed]))]
        draws: Integers = newcomers[:0]
        if len(newcomers):
            from collator_service.editions.cohorts import CohortAssigner
            from collator_service.editions.draws import draw

            vocabulary = {Signal(name): terms for name, terms in self.ledger.part("vocabulary").items()}
            members = self._sort(
                newcomers, CohortAssigner.from_arrays(self.ledger.part("sorter")), vocabulary
            )
            draws = draw(members, edition.cohorts, f"newcomers/{edition.number}/{newcomers[0]}")
        self.ledger.add(newcomers, draws, CaughtUp(revision, merges[-1][0] if merges else last.merges, now))

    def _sort(self, people: Integers, sorter: "CohortAssigner", vocabulary: Vocabulary) -> Integers:
        firsts = range(0, len(people), SLICE_PEOPLE)
        slices = (self._logs.browsing(people[first : first + SLICE_PEOPLE], vocabulary) for first in firsts)
        return np.concatenate([people[:0], *self._spread(sorter.assign, slices)])


def identified_people(logs: LogStore) -> Iterator[tuple[bytes, int]]:
    """Every identifier in the log store, with its person."""
    after = 0
    while (page := logs.identifiers(after, SLICE_PEOPLE, opaque=True))[0]:
        serials, identifiers = page
        yield from zip(identifiers, logs.people_of(serials).tolist(), strict=True)
        after = serials[-1]


def _is_due(edition: Edition | None, population: int) -> bool:
    return not edition or not edition.cohorts or population >= GROWTH_FOR_NEW_EDITION * edition.population
