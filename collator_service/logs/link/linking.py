"""Reads the table from the collator's person IDs to addresses and phones."""

import re
import sqlite3
from array import array
from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from collator_service.logs import consent
from collator_service.logs.columns import opened
from collator_service.logs.link import merging
from collator_service.logs.options import LinkOptions
from collator_service.logs.reports import CODES, LinkReport, Skip
from collator_service.logs.sources import ID_TABLES
from collator_service.logs.storage.parts import engine
from shared.identity import identifier, is_contact, known_keys, normalize
from shared.progress import Progress
from shared.tables.inputs import Input
from shared.tables.table import Table
from shared.tables.tally import Tally

_ROWS_AT_ONCE = 50_000
_SEVERAL = re.compile(r'[;|\n\[\]"]|,(?!\d+E\+)|(?<=\w)\s+(?=[^\s@<]+@)')
"""What parts the values in one cell, also in a JSON list. The comma of 4,42079E+11 does not."""
_USED = 0


class _Reader:
    """Collects pairs in flat buffers, since a table may have tens of millions."""

    def __init__(self, options: LinkOptions) -> None:
        self._region = options.phone_region
        self._own_region = options.phone_region if options.ids_are_phones else None
        self._digests = bytearray()
        self._is_contact = bytearray()
        self.pair_rows = array("q")
        self.codes = array("b")
        """For each row, the code of why it would be skipped if it gave no pair."""
        self.unused: Counter[str] = Counter()

    def add(self, refusal: int, person: str | None, *contacts: str | None) -> None:
        if not (own := normalize(person or "", self._own_region)) or refusal:
            self.codes.append(refusal if own else CODES[Skip.NO_PERSON])
            return
        skip = Skip.NO_CONTACT
        for former in known_keys(person or "")[1:] if len(own) == 64 else ():
            self._pair(former, own)
        for raw in (raw for cell in contacts if cell for raw in _SEVERAL.split(cell) if raw):
            if (contact := normalize(raw, self._region)) and is_contact(contact):
                self._pair(own, contact)
            elif contact or known_keys(raw, self._region):  # a stand-in has only a former key
                skip = Skip.BAD_CONTACT if contact else Skip.SHARED
                self.unused[skip.value] += 1
        self.codes.append(CODES[skip])

    def pairs(self) -> merging.Pairs:
        digests, first, ends = np.unique(
            np.frombuffer(self._digests, "V32"), return_index=True, return_inverse=True
        )
        contacts = np.frombuffer(self._is_contact, bool)[first]
        return merging.Pairs(digests.tolist(), contacts, ends[0::2], ends[1::2])

    def _pair(self, own: str, contact: str) -> None:
        self._digests += identifier(own) + identifier(contact)
        self._is_contact.extend((is_contact(own), True))
        self.pair_rows.append(len(self.codes))


def link(
    db: sqlite3.Connection, inputs: list[Input], options: LinkOptions, scratch: Path, progress: Progress
) -> LinkReport:
    """Read ID tables, and join the people whom they tie together."""
    reader, tally = _Reader(options), Tally()
    with engine(scratch) as space, ExitStack() as tables:
        spans = []
        for given in inputs:
            opening = opened(space, given, ID_TABLES, options)
            with ExitStack() as this_table:
                table, start = this_table.enter_context(opening), len(reader.codes)
                _read(table, reader, options.ignored, progress)
                # It stays open for the tally's line numbers, but must not put its name on a later error.
                tables.callback(this_table.pop_all().close)
            spans.append((table, slice(start, len(reader.codes))))

        progress("Joining people", 0.0)
        joined = merging.join(db, reader.pairs(), options.most_sharers)
        codes, rows = np.array(reader.codes), np.array(reader.pair_rows)
        kept = np.ones(len(rows), bool)
        for skip, refused in joined.refused.items():
            codes[rows[refused]] = CODES[skip]
            reader.unused[skip.value] += int(refused.sum())
            kept &= ~refused
        codes[rows[kept]] = _USED
        for table, span in spans:
            records = {skip.value: np.flatnonzero(codes[span] == code) for skip, code in CODES.items()}
            first = {reason: int(found[0]) for reason, found in records.items() if len(found)}
            skipped = {reason: len(found) for reason, found in records.items()}
            tally.add(table, used=int((codes[span] == _USED).sum()), skipped=skipped, first=first)
    counts = tally.used, joined.people, tally.skipped, tally.read, tally.first
    return LinkReport(*counts, dict(+reader.unused), joined.merged, joined.forgotten)


def _read(table: Table, reader: _Reader, ignored: Collection[str], progress: Progress) -> None:
    contacts = sorted(table.roles - {"person", *consent.ROLES})
    roles = ", ".join([consent.skip_code(table, ignored), "person", *contacts])
    [(count,)] = table.scan(
        lambda rows: f"CREATE OR REPLACE TABLE cut AS SELECT {roles} FROM {rows}", progress
    )
    result = table.space.db.execute("FROM cut")
    for start in range(0, count, _ROWS_AT_ONCE):
        progress(f"Reading {table.label}", start / count)
        for row in result.fetchmany(_ROWS_AT_ONCE):
            reader.add(*row)
