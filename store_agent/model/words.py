"""The words of titles, and the kind of product that they name."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from shared.arrays import Integers

KINDS_EACH = 5
MAX_KIND_SHARE, SMALL_KIND = 0.25, 60
"""A category or word is no kind if it covers more than this share of the catalog and this many items."""

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


def words_of(title: str) -> list[str]:
    """The words and numbers of a title, in lower case."""
    return _WORD.findall(title.casefold())


def find_kinds(titles: Iterable[str], categories: list[str]) -> Integers:
    """For each item, the numbers of its kinds, padded with -1.

    Its kinds are its category and the words of its title, unless they are broad. Those that most often end
    titles come first, as 'tissues' does and 'pink' does not.
    """
    worded = [[word for word in words_of(title) if word.isalpha()] for title in titles]
    labels = [category and f"in {category}" for category in categories]
    named = [{*words, label} for words, label in zip(worded, labels, strict=True)]
    uses = Counter(name for names in named for name in names if len(name) > 2 or not name.isascii())
    endings = Counter(words[-1] for words in worded if words) + Counter(labels)
    broad = min(max(MAX_KIND_SHARE * len(named), SMALL_KIND), 0.8 * len(named))
    narrow = [name for name, count in uses.items() if 1 < count <= broad]
    narrow.sort(key=lambda name: (-endings[name] / (uses[name] + 5), name))
    numbers = {name: number for number, name in enumerate(narrow)}
    kinds = np.full((len(named), KINDS_EACH), -1, np.int32)
    for item, names in enumerate(named):
        own = sorted(numbers[name] for name in names if name in numbers)[:KINDS_EACH]
        kinds[item, : len(own)] = own
    return kinds
