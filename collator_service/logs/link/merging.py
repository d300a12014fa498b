"""Who is one person, given pairs of a collator's own ID and an address or phone.

A merge cannot be undone, so a pair is refused where it would more likely join strangers: when many IDs have
the same address, and when a chain of addresses would make one person of a crowd.
"""

import sqlite3
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from collator_service.logs.reports import Forgotten, Skip
from collator_service.logs.storage import blocklist, identifiers
from collator_service.logs.storage.identifiers import ASKED, NOBODY, listed
from shared.arrays import Flags, Integers

IDENTIFIERS_PER_SHARER = 4
"""One person may have this many identifiers for each ID that may share an address."""


@dataclass(frozen=True)
class Pairs:
    """Pairs of a collator's own ID and a contact, as indexes into the distinct `digests`."""

    digests: list[bytes]
    is_contact: Flags
    own: Integers
    contact: Integers


@dataclass(frozen=True)
class Joined:
    """What joining did. `refused` has, for each reason, the pairs that it alone kept out."""

    refused: dict[Skip, Flags]
    people: int
    merged: int
    forgotten: Forgotten


def join(db: sqlite3.Connection, pairs: Pairs, most_sharers: int) -> Joined:
    """Make one person of each connected group of IDs."""
    known = identifiers.find(db, pairs.digests)
    # The identifiers of one known person are one vertex. Known people come first, in ascending order.
    people = np.unique(known[known != NOBODY])
    vertices = len(people) + np.count_nonzero(known == NOBODY)
    vertex = np.searchsorted(people, known)
    vertex[known == NOBODY] = np.arange(len(people), vertices)

    shared = _widely_shared(db, pairs, vertex, most_sharers)[pairs.contact]
    ends = vertex[pairs.own[~shared]], vertex[pairs.contact[~shared]]
    graph = coo_array((np.ones(len(ends[0]), bool), ends), shape=(vertices, vertices))
    groups, group_of_vertex = connected_components(graph, directed=False)
    group = group_of_vertex[vertex]

    sizes = np.ones(vertices)
    (owners,) = identifiers.columns(db, ["person"], f"identifiers WHERE person IN {ASKED}", listed(people))
    sizes[: len(people)] = np.unique(owners, return_counts=True)[1]
    too_large = np.bincount(group_of_vertex, sizes) > most_sharers * IDENTIFIERS_PER_SHARER
    tangled = ~shared & too_large[group[pairs.own]]

    blocked = blocklist.load(db)
    is_erased = np.zeros(groups, bool)
    is_erased[group[np.fromiter(map(blocked.blocks, pairs.digests), bool)]] = True
    erased = ~shared & ~tangled & is_erased[group[pairs.own]]
    forgotten = blocklist.forget(db, [pairs.digests[at] for at in _ends(pairs, erased)])

    indexes = _ends(pairs, ~(shared | tangled | erased))
    merged = _unite(db, pairs, indexes, known[indexes], group[indexes])
    refused = {Skip.SHARED: shared, Skip.TANGLED: tangled, Skip.FORGOTTEN: erased}
    return Joined(refused, len(np.unique(group[indexes])), merged, forgotten)


def _widely_shared(db: sqlite3.Connection, pairs: Pairs, vertex: Integers, most: int) -> Flags:
    """For each digest, whether too many people give it, now or in an earlier table."""
    distinct = np.unique(pairs.contact.astype(np.int64) << 32 | vertex[pairs.own])
    sharers = np.bincount(distinct >> 32, minlength=len(pairs.digests))
    db.executemany(
        "INSERT INTO widely_shared VALUES (?1, ?2) "
        "ON CONFLICT (digest) DO UPDATE SET sharers = max(sharers, ?2)",
        ((pairs.digests[at], int(sharers[at])) for at in np.flatnonzero(sharers > most)),
    )
    widely = {row[0] for row in db.execute("SELECT digest FROM widely_shared WHERE sharers > ?", (most,))}
    return np.array([digest in widely for digest in pairs.digests], bool)


def _ends(pairs: Pairs, chosen: Flags) -> Integers:
    return np.union1d(pairs.own[chosen], pairs.contact[chosen])


def _unite(db: sqlite3.Connection, pairs: Pairs, indexes: Integers, known: Integers, group: Integers) -> int:
    """Give each group's identifiers to its oldest person, and return how many others that absorbs."""
    is_new = known == NOBODY
    serials = identifiers.last_serial(db) + 1 + np.arange(np.count_nonzero(is_new))
    numbers = known.copy()
    numbers[is_new] = serials
    oldest = np.full(len(pairs.digests), np.iinfo(np.int64).max)
    np.minimum.at(oldest, group, numbers)
    person = oldest[group]

    new = indexes[is_new]
    digests = (pairs.digests[at] for at in new)
    facts = pairs.is_contact[new].tolist(), person[is_new].tolist()
    identifiers.add(db, zip(serials.tolist(), digests, *facts, strict=True))
    absorbed = ~is_new & (known != person)
    merges = sorted(set(zip(known[absorbed].tolist(), person[absorbed].tolist(), strict=True)))
    identifiers.merge(db, merges)
    return len(merges)
