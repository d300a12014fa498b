"""Finds the person behind each hash of an upload, within the store's cap."""

import numpy as np

from collator_service.logs.store import LogStore
from collator_service.partners.cap import Cap
from collator_service.partners.matches import UNMATCHED, Matches
from collator_service.partners.registry import Partner
from collator_service.state import State
from shared.arrays import Integers
from shared.modes import Matching
from shared.wire import hashing

SALTED_PAGE = 200_000


def recognise(state: State, partner: Partner, hashes: bytes) -> tuple[Integers, bool]:
    """Return each hash's person or UNMATCHED, and whether the cap turned any ID away."""
    logs, rows = LogStore(state.logs), len(hashes) // hashing.HASH_BYTES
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
        matches.add(
            zip(hashing.salted_hashes(partner.salt, identifiers), serials, strict=True), reach=serials[-1]
        )
        matches.drop_erased(serials, logs)
