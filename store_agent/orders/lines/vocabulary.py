"""Texts as numbers, so that each distinct one is interpreted once and lines are plain arrays."""

from collections.abc import Callable, Sequence

import numpy as np

from shared.arrays import Flags, Integers
from shared.errors import InputError
from store_agent.orders.groups import distinct

_REFUSED = "\0"


class Vocabulary:
    """Numbers for texts, the same in every file. The empty text is 0."""

    def __init__(self) -> None:
        self._numbers = {"": 0}

    def numbers(self, texts: Sequence[str]) -> Integers:
        """Each text's number. A new text gets the next one."""
        known = self._numbers
        return np.array([known.setdefault(text, len(known)) for text in texts], np.int32)

    @property
    def texts(self) -> list[str]:
        """Every text, at its number."""
        return list(self._numbers)


class Names:
    """Maps raw IDs to normalised IDs. All spellings of one ID share its number."""

    def __init__(self, spellings: Vocabulary, rule: Callable[[str], str | None]) -> None:
        self.spellings = spellings.texts
        self._refusal = ""
        names = []
        for spelling in self.spellings:
            try:
                names.append(rule(spelling) or "")
            except InputError as error:
                self._refusal = str(error)
                names.append(_REFUSED)
        self.texts, self.numbers = distinct(names)

    def named(self, spelt: Integers) -> Integers:
        """The spellings, with 0 for those that name nothing."""
        return np.where(self.numbers[spelt] > 0, spelt, 0)

    def of(self, spelt: Integers, place: Callable[[Flags], str]) -> Integers:
        """Each line's name. A spelling that the rule refused is an error only now that a line needs it."""
        numbers = self.numbers[spelt]
        if self._refusal and (refused := numbers == self.texts.index(_REFUSED)).any():
            raise InputError(f"Cannot use {place(refused)}. {self._refusal}")
        return numbers
