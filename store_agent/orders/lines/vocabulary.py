"""Texts as numbers, so that each distinct one is interpreted once and lines are plain arrays."""

from collections.abc import Callable, Sequence

import numpy as np

from shared.arrays import Flags, Integers
from shared.errors import InputError

_REFUSED = "\0"


def distinct(texts: Sequence[str]) -> tuple[list[str], Integers]:
    """The texts sorted and without repeats, and each one's place in that list. Quick if nearly sorted."""
    array = np.array(texts, object)
    order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.intp)
    array = array[order]
    is_new = np.ones(len(texts), bool)
    is_new[1:] = array[1:] != array[:-1]
    places = np.empty(len(texts), np.int32)
    places[order] = np.cumsum(is_new) - 1
    return array[is_new].tolist(), places


class Vocabulary:
    """Numbers for texts, the same in every file. The empty text is 0."""

    def __init__(self) -> None:
        self._numbers = {"": 0}

    def numbers(self, texts: Sequence[str]) -> Integers:
        known = self._numbers
        return np.array([known.setdefault(text, len(known)) for text in texts], np.int32)

    @property
    def texts(self) -> list[str]:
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
