"""What a product export's cells say of whether a product is offered and in stock."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from shared.arrays import Integers, Texts
from shared.placeholders import is_blank
from shared.tables.dates import is_time
from store_agent.orders.exports import UNKNOWN, Word, count_words
from store_agent.orders.values import NO, YES, quantity, words_of

# English, then German, Dutch, French, Spanish, Portuguese and Italian, without spaces.
_NO = re.compile(
    r"(?:temporarily|currently)?(?:outofstock|soldout|unavailable|not(?:available|stocked|instock|visible\w*))"
    r"|nostock|oos|discontinued|draft|archived?|private|hidden|inactive|disabled|deleted|unlisted|unpublished"
    r"|pending|trash|future|retired|obsolete|offline|comingsoon"
    r"|ausverkauft|nicht(?:vorratig|verfugbar|lieferbar|auflager)|inaktiv|entwurf"
    r"|uitverkocht|niet(?:opvoorraad|beschikbaar|leverbaar)|inactief"
    r"|epuisee?|(?:en)?rupture(?:destock)?|(?:in|no|non|nao)disponi[bv]\w+|inactif|brouillon"
    r"|(?:agot|esgot|descatalog)ad[oa]|sin(?:stock|existencias)|inac?tivo|borrador"
    r"|(?:sem|forade)estoque|esaurit[oa]|inattivo|bozza"
)
_YES = re.compile(
    r"instock|available\w*|(?:on)?backorder|preorder|presale|buildtoorder|madetoorder|lowstock|low|limited\w*"
    r"|unlimited|instoreonly|onlineonly|active|enabled|publish(?:ed)?|visible|catalog|search|catalogsearch|both|public"
    r"|live|online|listed|new|onsale"
    r"|vorratig|verfugbar|(?:sofort)?lieferbar|auflager|aktiv|opvoorraad|beschikbaar|leverbaar|actief"
    r"|e[nm](?:stock|estoque)|disponi[bv]\w+|actif|ac?tivo|attivo|publicado"
)
_SOME_LEFT = re.compile(r"[1-9]\d* (in stock|left)")
_NAMES = {1: "available", -1: "not available", None: UNKNOWN}


def sign_of(cell: str) -> int | None:
    """1 for a word that offers a product, -1 for one that does not, and None for any other."""
    words = words_of(cell.rpartition("schema.org/")[2])
    if words in NO or _NO.fullmatch(joined := words.replace(" ", "")):
        return -1
    return 1 if words in YES or _YES.fullmatch(joined) or _SOME_LEFT.search(words) else None


def read_stock(
    cells: Texts, role: str, column: str, declared: Mapping[str, bool]
) -> tuple[Integers, list[Word]]:
    """For each cell 1 if the product can be bought, -1 if not and 0 if it is empty; and its words.

    An unknown word counts as -1. `declared` holds the words that the operator explained.
    """

    def meaning(cell: str) -> int | None:
        words, number = words_of(cell), quantity(cell.lstrip(">"), ",")
        if words in declared and not (role.startswith("in_stock") and number >= 0):
            return 1 if declared[words] else -1
        if words == "none" and words_of(column) == "visibility":  # PrestaShop
            return -1
        if is_blank(cell):
            return 0
        if role.startswith("withdrawn"):
            return -1 if number > 0 or words in YES or is_time(cell) else 0 if words in NO else None
        if not np.isnan(number):
            # WooCommerce's 2 awaits review, and Magento's is disabled.
            return 1 if (number > 0 if role.startswith("in_stock") else number == 1) else -1
        return sign_of(cell)

    counts = Counter(cells.tolist())
    meanings = {cell: meaning(cell) for cell in counts}
    said = [
        (cell, counts[cell], _NAMES[found])
        for cell, found in meanings.items()
        if found != 0 and not (role.startswith("in_stock") and not np.isnan(quantity(cell, ",")))
    ]
    signs = {cell: -1 if found is None else found for cell, found in meanings.items()}
    return np.array([signs[cell] for cell in cells], np.int8), count_words(column, said)
