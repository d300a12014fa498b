"""Turns each distinct ID, URL front, query and topic into one number.

That code is an index into a list of people or of terms, or else negative: the code of a skip.
"""

import itertools
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np

from collator_service.logs.ingest.buffers import Numbers, Texts, arrow, save
from collator_service.logs.ingest.distinct import Column, Memo
from collator_service.logs.reports import CODES, Skip
from collator_service.logs.storage.blocklist import Blocklist
from collator_service.logs.terms import hosts, queries
from collator_service.logs.terms.deny import Denied
from collator_service.logs.terms.keys import keys_of
from shared.arrays import Integers
from shared.identity import identifier, is_contact, known_keys, normalize
from shared.recipe.options import Signal

_MAX_REMEMBERED_BYTES = 400_000_000


class PersonEncoder:
    """A list of the people in one file."""

    def __init__(self, phone_region: str | None, blocked: Blocklist) -> None:
        self._region, self._blocked = phone_region, blocked
        self.indexes: dict[bytes, int] = {}
        """By digest, since one person's ID may be spelled in several ways."""
        self.is_contact: list[bool] = []
        self.former: dict[bytes, bytes] = {}
        """For some digests, the one that an earlier release gave the same ID."""
        self._memo = Memo()

    def of(self, column: Column) -> Integers:
        """Return the code of each row's ID."""
        return self._memo.apply(self._encode, column)

    def _encode(self, raw: str) -> int:
        if (key := normalize(raw, self._region)) is None:
            return CODES[Skip.NO_PERSON]
        digest = former = identifier(key)
        if len(key) == 64 and (former := identifier(known_keys(raw)[-1])) != digest:
            self.former[digest] = former
        if self._blocked.blocks(digest) or (former != digest and self._blocked.blocks(former)):
            return CODES[Skip.FORGOTTEN]
        if (code := self.indexes.setdefault(digest, len(self.indexes))) == len(self.is_contact):
            self.is_contact.append(is_contact(key))
        return code


class TermEncoder:
    """A list of one signal's terms. A term that is spelled in several ways is in it several times."""

    def __init__(self, signal: Signal, denied: Denied, file: Path) -> None:
        self._signal, self._denied, self._spell = signal, denied, _SPELLINGS[signal]
        self.file = file
        self.keys, self._texts = Numbers(np.int64), Texts()
        self._reasons = Numbers(np.int16)
        self._reasons.extend(np.zeros(1, np.int16))  # for the rows without a term
        self._new: list[str] = []
        self._indexes = itertools.count()
        self._memo = Memo()

    @property
    def is_full(self) -> bool:
        """Whether it takes so much memory that another list should be begun."""
        return self._memo.size > _MAX_REMEMBERED_BYTES

    def of(self, column: Column) -> Integers:
        """Return the code of each row's term."""
        codes = self._memo.apply(self._encode, column)
        if self._new:
            texts = [*map(str.encode, self._new)]
            self.keys.extend(keys_of(texts))
            self._texts.extend(texts)
            self._reasons.extend(self._denied.reasons(self._signal, self._new))
            self._new.clear()
        return codes

    def reasons(self, codes: Integers) -> Integers:
        """Return why each of these terms is left out, as `Denied.reasons` does."""
        return self._reasons.values.take(codes + 1, mode="clip")

    def save(self) -> None:
        """Write the list to its file."""
        save(self.file, {"key": arrow(self.keys.values), "text": self._texts.arrow()})

    def _encode(self, raw: str) -> int:
        text = self._spell(raw) or Skip.EMPTY
        if isinstance(text, Skip):
            return CODES[text]
        self._new.append(text)
        return next(self._indexes)


def _topic(raw: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", raw).replace("\0", "").casefold().split())


_SPELLINGS: dict[Signal, Callable[[str], str]] = {
    Signal.HOST: hosts.host_of,
    Signal.QUERY: queries.stemmed,
    Signal.TOPIC: _topic,
}
