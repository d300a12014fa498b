"""Reads the columns in which people say whether their rows may be used."""

import re
from collections.abc import Collection

from collator_service.logs.reports import CODES, Skip
from collator_service.logs.sources import CONSENTS, NO_VALUE, OPT_OUTS
from shared.errors import InputError
from shared.tables.sources import plain
from shared.tables.table import Table

_YES = (
    r"y|yes|t|true|1|1[.,]0|on|x|granted|given|accepted|agreed|allowed|consented"
    "|j|ja|wahr|oui|vrai|s[ií]|s[iì]|sim|verdadero|vero|verdadeiro|waar|tak|prawda|sant"
)
_NO = (
    rf"n|no|f|false|0|0[.,]0|off|{NO_VALUE.lower()}"
    "|nein|falsch|non|faux|falso|n[aã]o|nee|onwaar|nie|fa[lł]sz|nej|falskt"
)
_OPTED_IN = "opt(?:ed)?[ _-]?in"
_REFUSED = "opt(?:ed)?[ _-]?out|denied|declined|refused|rejected|revoked|withdrawn|pending|unknown"
_SOUNDS_LIKE_CONSENT = re.compile("consent|opt(?:ed)?(?:out|in$)|donot(?:sell|share|track)|einwillig")
_ABOUT_CONSENT = re.compile("(?:date|time|timestamp|at|on|id|version|source|text)$")


def skip_code(table: Table, ignored: Collection[str]) -> str:
    """Return SQL that is 0 for a row that may be used, or else the code of its skip; '' if all rows may be.

    A consent column must say yes, and an opt-out column must say no or nothing.
    """
    understood = {*map(plain, [*table.columns.values(), *ignored])}
    for name in table.header:
        word = plain(name)
        if word not in understood and _SOUNDS_LIKE_CONSENT.search(word) and not _ABOUT_CONSENT.search(word):
            raise InputError(
                f"Its column '{name}' may say whose rows can be used. "
                "Name it with --consent-column or --opt-out-column, or else with --ignore."
            )

    def says(role: str, words: str) -> str:
        return f"regexp_full_match(lower(trim(coalesce({role}, ''))), '{words}')"

    cases = [
        f"WHEN NOT {says(r, f'{_NO}|{_OPTED_IN}')} THEN {CODES[Skip.NO_CONSENT]}"
        for r in OPT_OUTS
        if r in table.columns
    ]
    for role in (role for role in CONSENTS if role in table.columns):
        code = (
            f"if({says(role, f'{_NO}|{_REFUSED}')}, {CODES[Skip.NO_CONSENT]}, {CODES[Skip.UNCLEAR_CONSENT]})"
        )
        cases.append(f"WHEN NOT {says(role, f'{_YES}|{_OPTED_IN}')} THEN {code}")
    return f"CASE {' '.join(cases)} ELSE 0 END" if cases else ""
