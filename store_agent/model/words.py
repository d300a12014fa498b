"""The words of titles, and the kind of product that they name."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from shared.arrays import Integers

MAX_KIND_SHARE = 0.1
"""A category or word that covers more of the catalog than this is too broad to be a kind."""
SMALL_KIND = 30
"""One that covers no more items than this never is."""

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


def words_of(title: str) -> list[str]:
    """The words and numbers of a title, in lower case."""
    return _WORD.findall(title.casefold())


def find_kinds(titles: Iterable[str], categories: list[str]) -> Integers:
    """A number for each item that others of its kind share, or -1.

    An item's kind is its category, if that is narrow. Otherwise it is the word of its title that most
    often ends titles, as 'tissues' does and 'pink' does not.
    """
    worded = [[word for word in words_of(title) if word.isalpha()] for title in titles]
    uses = Counter(word for words in worded for word in set(words))
    endings = Counter(words[-1] for words in worded if words)
    sizes = Counter(categories)
    broad = max(MAX_KIND_SHARE * len(categories), SMALL_KIND)
    naming = {word: endings[word] / (count + 5) for word, count in uses.items() if 1 < count <= broad}
    numbers: dict[tuple[str, str], int] = {}
    kinds = np.full(len(categories), -1, np.int32)
    for item, (words, category) in enumerate(zip(worded, categories, strict=True)):
        if category and sizes[category] <= broad:
            kinds[item] = numbers.setdefault((category, ""), len(numbers))
        elif word := max(filter(naming.__contains__, words), key=naming.__getitem__, default=""):
            kinds[item] = numbers.setdefault(("", word), len(numbers))
    return kinds
