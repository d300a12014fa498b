"""What becomes of each distinct ID, URL front, query and topic, as one number.

A code is an index into a list of people or of terms, or else negative: the code of a skip.
"""

import hashlib
import unicodedata
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from collator_service.logs.ingest.buffers import Numbers, Texts, arrow, save
from collator_service.logs.ingest.distinct import Column, Memo
from collator_service.logs.reports import CODES, Skip
from collator_service.logs.sources import STAND_IN
from collator_service.logs.terms import hosts, queries
from collator_service.logs.terms.deny import Denied
from shared.arrays import Integers
from shared.identity import identifier, is_contact, normalize
from shared.recipe.options import Signal

_MAX_REMEMBERED_BYTES = 400_000_000


def key_of(text: bytes) -> int:
    """A term's key: the first 63 bits of its SHA-256. Editions store keys, so this can never change."""
    return int.from_bytes(hashlib.sha256(text).digest()[:8]) >> 1


class PersonEncoder:
    def __init__(self, phone_region: str | None, blocked: Collection[bytes]) -> None:
        self._region, self._blocked = phone_region, blocked
        self.indexes: dict[bytes, int] = {}
        """By digest, since one person's ID may be spelled in several ways."""
        self.is_contact: list[bool] = []
        self._memo = Memo()

    def of(self, column: Column) -> Integers:
        return self._memo.apply(self._encode, column)

    def _encode(self, raw: str) -> int:
        if (key := normalize(raw, self._region)) is None or STAND_IN.match(key):
            code = CODES[Skip.NO_PERSON]
        elif (digest := identifier(key)) in self._blocked:
            code = CODES[Skip.FORGOTTEN]
        elif (code := self.indexes.setdefault(digest, len(self.indexes))) == len(self.is_contact):
            self.is_contact.append(is_contact(key))
        return code


class TermEncoder:
    """A list of one signal's terms. A term that is spelled in several ways is in it several times."""

    def __init__(self, signal: Signal, denied: Denied, file: Path) -> None:
        self._signal, self._denied, self._spell = signal, denied, _SPELLINGS[signal]
        self.file = file
        self.keys, self._texts = Numbers(np.int64), Texts()
        self._new: list[bytes] = []
        self._memo = Memo()

    @property
    def is_full(self) -> bool:
        return self._memo.size > _MAX_REMEMBERED_BYTES

    def of(self, column: Column) -> Integers:
        codes = self._memo.apply(self._encode, column)
        self.keys.extend(np.fromiter(map(key_of, self._new), np.int64, len(self._new)))
        self._texts.extend(self._new)
        self._new.clear()
        return codes

    def save(self) -> None:
        save(self.file, {"key": arrow(self.keys.values), "text": self._texts.arrow()})

    def _encode(self, raw: str) -> int:
        text = self._spell(raw) or Skip.EMPTY
        if isinstance(text, Skip):
            return CODES[text]
        if self._denied.covers(self._signal, text):
            return CODES[Skip.DENIED]
        self._new.append(text.encode())
        return len(self.keys.values) + len(self._new) - 1


def _topic(raw: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", raw).replace("\0", "").casefold().split())


_SPELLINGS: dict[Signal, Callable[[str], str]] = {
    Signal.HOST: hosts.host_of,
    Signal.QUERY: queries.stemmed,
    Signal.TOPIC: _topic,
}
