"""Runs in a worker: holds each open page's blinds from the moment they are made until they are used."""

from collections import defaultdict
from collections.abc import Sequence

from shared.wire import hashing
from shared.wire.limits import MAX_OPEN_PAGES

_held: defaultdict[str, dict[int, hashing.Blinds]] = defaultdict(dict)


def blind(partner: str, page: int, identifiers: Sequence[bytes]) -> bytes:
    """Blind a page, and keep its secrets."""
    pages = _held[partner]
    pages.pop(page, None)  # a cluster's worker outlives the server, whose page numbers then start again
    if len(pages) >= MAX_OPEN_PAGES:  # the oldest belongs to an abandoned round
        del pages[next(iter(pages))]
    pages[page], points = hashing.blind(identifiers)
    return points


def unblind(partner: str, page: int, proof_and_points: bytes, store_key: bytes) -> list[hashing.SaltedHash]:
    """Unblind a page, and drop its secrets. Raises KeyError if they are gone."""
    return hashing.unblind(_held[partner].pop(page), proof_and_points, store_key)
