"""The names under which a filter finds a category."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def spell(category: str) -> str:
    """A category's path in lower case and with even spacing, so that its spellings compare equal."""
    levels = unicodedata.normalize("NFC", category.casefold()).split(">")
    return " > ".join(" ".join(level.split()) for level in levels)


def index_categories(categories: Iterable[str]) -> dict[str, list[int]]:
    """For each name, the numbers of the categories that it covers.

    Catalogs write paths, and lists of them: 'Drinks > Wine, Gifts'. A filter on 'Drinks' or on 'Gifts'
    must hold for that item. A comma may also be part of a name, so both readings count.
    """
    covered = defaultdict(list)
    for number, category in enumerate(categories):
        for path in {category, *category.split(",")}:
            levels = spell(path).split(" > ")
            for depth, level in enumerate(levels, 1):
                covered[level].append(number)
                covered[" > ".join(levels[:depth])].append(number)
    return {name: numbers for name, numbers in covered.items() if name}
