"""What becomes of each distinct ID, URL front, query and topic, as one number.

A verdict is a person's place in the file, or a term's key, or else negative: the code of a skip.
"""

import hashlib
from collections.abc import Callable, Collection
from pathlib import Path

from collator_service.logs import hosts, queries
from collator_service.logs.deny import Denied
from collator_service.logs.distinct import Column, Memo
from collator_service.logs.reports import CODES, Skip
from collator_service.logs.sources import NOBODYS_MAILBOX
from shared.arrays import Integers
from shared.identity import identifier, is_contact, normalize
from shared.recipe.options import Signal

_MOST_REMEMBERED = 5_000_000


def key_of(text: str) -> int:
    """A term's key: the first 63 bits of its SHA-256. Editions store keys, so this can never change."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


class People:
    def __init__(self, phone_region: str | None, blocked: Collection[bytes]) -> None:
        self._region, self._blocked = phone_region, blocked
        self.places: dict[bytes, int] = {}
        """By digest, since one person's ID may be spelled in several ways."""
        self.is_contact: list[bool] = []
        self._memo = Memo()

    def of(self, column: Column) -> Integers:
        return self._memo.apply(self._judge, column)

    def _judge(self, raw: str) -> int:
        if (key := normalize(raw, self._region)) is None or NOBODYS_MAILBOX.match(key):
            verdict = CODES[Skip.NO_PERSON]
        elif (digest := identifier(key)) in self._blocked:
            verdict = CODES[Skip.FORGOTTEN]
        elif (verdict := self.places.setdefault(digest, len(self.places))) == len(self.is_contact):
            self.is_contact.append(is_contact(key))
        return verdict


class Terms:
    def __init__(self, signal: Signal, denied: Denied) -> None:
        self._signal, self._denied, self._spell = signal, denied, _SPELLINGS[signal]
        self._memo = Memo()
        self.new: dict[int, str] = {}
        """The text of each key that was given out since the caller last emptied this."""
        self.saved: list[Path] = []
        """Where the caller put the text of all other keys that are remembered."""

    def of(self, column: Column) -> Integers:
        if len(self._memo) > _MOST_REMEMBERED:  # new queries never stop coming
            self._memo = Memo()
            self.saved.clear()
        return self._memo.apply(self._judge, column)

    def _judge(self, raw: str) -> int:
        text = self._spell(raw) or Skip.EMPTY
        if isinstance(text, Skip):
            verdict = CODES[text]
        elif self._denied.covers(self._signal, text):
            verdict = CODES[Skip.DENIED]
        else:
            self.new[verdict := key_of(text)] = text
        return verdict


def _topic(raw: str) -> str:
    return " ".join(raw.casefold().split()).strip("-")


_SPELLINGS: dict[Signal, Callable[[str], str]] = {
    Signal.HOST: hosts.host_of,
    Signal.QUERY: queries.stemmed,
    Signal.TOPIC: _topic,
}
