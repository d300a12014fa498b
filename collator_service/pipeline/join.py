"""From an upload's hashes to the one thing that training is handed about browsing."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from collator_service.editions.builder import Editions
from collator_service.editions.ledger import NO_DRAW
from collator_service.jobs.records import Outcome, Request
from collator_service.logs.store import LogStore
from collator_service.logs.terms.keys import keys_of_digests
from collator_service.methods.sides import CohortSide, ExactSide
from collator_service.partners.cap import Cap
from collator_service.partners.matches import UNMATCHED, Matches
from collator_service.partners.registry import Partner
from collator_service.refusals import RefuseError
from collator_service.state import State
from shared import conditions
from shared.arrays import Integers
from shared.modes import Matching
from shared.parallel.map import ParallelMap
from shared.recipe.options import Signal
from shared.wire import hashing
from shared.wire.codes import Refusal

CUT_SECONDS = 3600
"""A store's cut is moved back to a whole hour, so that no series of cuts dates a visit more finely."""
SALTED_PAGE = 200_000


@dataclass(frozen=True)
class Joined:
    """The result of the join."""

    outcome: Outcome
    people: Integers
    """The person whose signals stand at each of the side's rows."""
    side: CohortSide | ExactSide | None
    """None if too few people matched."""
    visitors: csr_array | None = None
    """The side's rows by the sites that the store named, under a release that trains on rows."""


def join(
    state: State, partner: Partner, request: Request, hashes: bytes, parallel_map: ParallelMap
) -> Joined:
    """Match an upload's rows with people, and fetch what the partner's release lets training see of them."""
    logs, terms, editions = LogStore.of(state), partner.terms, Editions(state, parallel_map)
    trains_on_rows = terms.rules.trains_on_rows
    if not trains_on_rows:
        editions.prepare(terms.min_matched)

    # 1. Find each hash's person. Only someone with a draw, or under `exact` a log row, counts.
    owners, turned_away = _people_of(state, logs, partner, hashes)
    people = np.unique(owners[owners != UNMATCHED])
    if trains_on_rows:
        edition, draws, people = None, people[:0], people[logs.has_rows(people)]
    else:
        edition, draws = editions.ledger.read(people)
        if edition and not editions.may_serve(edition):
            raise RefuseError(Refusal.NO_EDITION)
        people, draws = people[draws != NO_DRAW], draws[draws != NO_DRAW]

    # 2. Count them against the cap before the minimum, so that a refused job is no free question.
    within_cap, cap_reached = Matches(partner.folder).admit(people, terms.max_matched)
    outcome = Outcome(int(within_cap.sum()), cap_reached or turned_away, edition.number if edition else 0)
    if outcome.matched < terms.min_matched:
        return Joined(outcome, people[:0], None)

    # 3. Give each matched row its person's signals or, for a placebo, another matched person's.
    rows = np.flatnonzero(np.isin(owners, people[within_cap]))
    dealt = np.arange(len(people))
    if request.placebo:
        rng = np.random.default_rng(conditions.secret_seed("placebo"))
        dealt[within_cap] = rng.permutation(dealt[within_cap])
    chosen = dealt[np.searchsorted(people, owners[rows])]
    if trains_on_rows:
        return Joined(outcome, people[chosen], *_read_rows(logs, request, rows, people[chosen]))
    assert edition
    editions.ledger.mark_served(edition)
    return Joined(outcome, people[chosen], CohortSide(rows, draws[chosen]))


def _people_of(state: State, logs: LogStore, partner: Partner, hashes: bytes) -> tuple[Integers, bool]:
    """Return each hash's person or UNMATCHED, and whether the cap turned any ID away."""
    rows = len(hashes) // hashing.HASH_BYTES
    if rows < partner.terms.min_matched:  # refused whoever they are, so they neither count nor set the cap
        return np.full(rows, UNMATCHED), False
    if partner.terms.matching == Matching.SHARED_SALT:
        _hash_new_identifiers(logs, partner)
    serials = Matches(partner.folder).serials_of(hashes)
    within_cap = Cap(state, partner).admit(hashes, serials)
    people = np.full(rows, UNMATCHED)
    people[serials != UNMATCHED] = logs.people_of(serials[serials != UNMATCHED])
    if partner.terms.link_host:
        tokens = logs.link_tokens(partner.terms.link_host)
        linked = [tokens.get(token, UNMATCHED) for token in hashing.split(hashes, hashing.HASH_BYTES)]
        # An identifier outranks a token, unless the collator has no browsing under that identifier.
        browsing = people != UNMATCHED
        browsing[browsing] = logs.has_rows(people[browsing])
        people = np.where(browsing | np.equal(linked, UNMATCHED), people, linked)
    return np.where(within_cap, people, UNMATCHED), not within_cap.all()


def _hash_new_identifiers(logs: LogStore, partner: Partner) -> None:
    matches = Matches(partner.folder)
    while (page := logs.identifiers(matches.reach(), SALTED_PAGE, opaque=partner.terms.shared_ids))[0]:
        serials, identifiers = page
        hashes = hashing.salted_hashes(partner.salt, identifiers)
        matches.add(zip(hashes, serials, strict=True), reach=serials[-1])
        matches.drop_erased(serials, logs)


def _read_rows(
    logs: LogStore, request: Request, rows: Integers, people: Integers
) -> tuple[ExactSide, csr_array]:
    """People's browsing before the cut, and who visited each named site. No sensitive term is ever read."""
    before = None if request.before is None else request.before // CUT_SECONDS * CUT_SECONDS
    vocabulary, timelines = logs.vocabulary(1, people, before=before), {}
    if request.options.needs_times:
        timelines = logs.timelines(people, vocabulary, before=before)
        if not any(len(timeline.times) for timeline in timelines.values()):
            raise RefuseError(Refusal.NEEDS_TIMES)
    browsing = logs.browsing(people, vocabulary, before=before)

    hosts, sites = vocabulary[Signal.HOST], keys_of_digests(request.sites)
    known = np.flatnonzero(np.isin(sites, hosts))
    cells = np.searchsorted(hosts, sites[known]), known
    is_site = csr_array((np.ones(len(known), np.float32), cells), shape=(len(hosts), len(sites)))
    return ExactSide(rows, browsing, timelines), browsing[Signal.HOST] @ is_site
