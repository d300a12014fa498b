"""From an upload's hashes to the one thing that training is handed about browsing."""

from dataclasses import dataclass

import numpy as np

from collator_service.editions.builder import Editions
from collator_service.editions.cohorts import CohortTable
from collator_service.editions.ledger import NO_DRAW
from collator_service.jobs.records import Outcome, Request
from collator_service.logs.store import LogStore
from collator_service.methods.sides import CohortSide, ExactSide
from collator_service.partners.matches import UNMATCHED, Matches
from collator_service.partners.registry import Partner
from collator_service.refusals import RefuseError
from collator_service.state import State
from shared import conditions
from shared.arrays import Integers
from shared.modes import Matching, Release
from shared.parallel.map import ParallelMap
from shared.wire import hashing
from shared.wire.codes import Refusal

SALTED_PAGE = 200_000


@dataclass(frozen=True)
class Joined:
    outcome: Outcome
    people: Integers
    """The person whose signals stand at each of the side's rows."""
    side: CohortSide | ExactSide | None
    """None if too few people matched."""


def join(
    state: State, partner: Partner, request: Request, hashes: bytes, parallel_map: ParallelMap
) -> Joined:
    logs, terms = LogStore(state.logs), partner.terms
    if terms.release == Release.COHORT:
        editions = Editions(state, parallel_map)
        editions.prepare(terms.min_matched)

    # 1. Find each hash's person. Only someone with a draw, or under `exact` a log row, counts.
    owners = _recognise(logs, partner, hashes)
    people = np.unique(owners[owners != UNMATCHED])
    edition, table, draws = None, None, people[:0]
    if terms.release == Release.COHORT:
        edition, table, draws = editions.ledger.read(people)
        people, draws = people[draws != NO_DRAW], draws[draws != NO_DRAW]
    else:
        people = people[logs.has_rows(people)]

    # 2. Count them against the cap before the minimum, so that a refused job is no free question.
    within_cap, cap_reached = Matches(partner.folder).admit(people, terms.max_matched)
    outcome = Outcome(int(within_cap.sum()), cap_reached, edition.number if edition else 0)
    if outcome.matched < terms.min_matched:
        return Joined(outcome, people[:0], None)

    # 3. Give each matched row its person's signals or, for a placebo, another matched person's.
    rows = np.flatnonzero(np.isin(owners, people[within_cap]))
    dealt = np.arange(len(people))
    if request.placebo:
        dealt[within_cap] = np.random.default_rng(conditions.secret_seed("placebo")).permutation(
            dealt[within_cap]
        )
    chosen = dealt[np.searchsorted(people, owners[rows])]
    if table is not None:
        return Joined(
            outcome, people[chosen], CohortSide(rows, CohortTable.from_arrays(table), draws[chosen])
        )
    return Joined(outcome, people[chosen], _exact_side(logs, request, rows, people[chosen]))


def _recognise(logs: LogStore, partner: Partner, hashes: bytes) -> Integers:
    """The person behind each hash, or UNMATCHED."""
    matches = Matches(partner.folder)
    if partner.terms.matching == Matching.SHARED_SALT:
        while (page := logs.identifiers(matches.reach(), SALTED_PAGE, opaque=partner.terms.shared_ids))[0]:
            serials, identifiers = page
            matches.add(
                zip(hashing.salted_hashes(partner.salt, identifiers), serials, strict=True), reach=serials[-1]
            )
            matches.drop_erased(serials, logs)
    owners = matches.serials_of(hashes)
    owners[owners != UNMATCHED] = logs.people_of(owners[owners != UNMATCHED])
    if partner.terms.link_host:
        tokens = logs.link_tokens(partner.terms.link_host)
        linked = [tokens.get(token, UNMATCHED) for token in hashing.split(hashes, hashing.HASH_BYTES)]
        # An identifier outranks a token, unless the collator has no browsing under that identifier.
        browsing = owners != UNMATCHED
        browsing[browsing] = logs.has_rows(owners[browsing])
        owners = np.where(browsing | np.equal(linked, UNMATCHED), owners, linked)
    return owners


def _exact_side(logs: LogStore, request: Request, rows: Integers, people: Integers) -> ExactSide:
    if not request.options.needs_times:
        return ExactSide(rows, logs.browsing(people), {})
    vocabulary = logs.vocabulary(1, people)
    timelines = logs.timelines(people, vocabulary)
    if not any(len(timeline.times) for timeline in timelines.values()):
        raise RefuseError(Refusal.NEEDS_TIMES)
    return ExactSide(rows, logs.browsing(people, vocabulary), timelines)
