"""Reads the columns in which people say whether their rows may be used."""

import re
from collections.abc import Collection

from collator_service.logs.reports import CODES, Skip
from collator_service.logs.sources import CONSENTS, OPT_OUTS
from shared.errors import InputError
from shared.placeholders import BLANKS
from shared.tables.sources import plain
from shared.tables.table import Table

_MUST_SAY_YES, _MUST_SAY_NO = ("consent", *CONSENTS), ("opt_out", *OPT_OUTS)
ROLES = _MUST_SAY_YES + _MUST_SAY_NO

_YES = (
    r"y|yes|t|true|1|1[.,]0|on|x|granted|given|accepted|agreed|allowed|consented"
    "|j|ja|wahr|oui|vrai|s[iíì]|sim|verdadero|vero|verdadeiro|waar|tak|prawda|sant"
)
_NO = (
    rf"n|no|f|false|0|0[.,]0|off|{'|'.join(map(re.escape, sorted(BLANKS)))}"
    "|nein|falsch|non|faux|falso|n[aã]o|nee|onwaar|nie|fa[lł]sz|nej|falskt"
)
_OPTED_IN = "opt(?:ed)?[ _-]?in"
_REFUSED = "opt(?:ed)?[ _-]?out|denied|declined|refused|rejected|revoked|withdrawn|pending|unknown"
_REFUSAL = CODES[Skip.NO_CONSENT]
_SOUNDS_LIKE_CONSENT = re.compile("consent|opt(?:ed)?(?:out|in$)|donot(?:sell|share|track)|einwillig")
_ABOUT_CONSENT = re.compile("consent(?:ed|given)?(?:date|time|timestamp|at|on|id|version|source|text)$")


def skip_code(table: Table, ignored: Collection[str]) -> str:
    """Return SQL that is 0 for a row that may be used, or else the code of its skip.

    A consent column must say yes, and an opt-out column must say no or nothing.
    """
    understood = {*map(plain, [*table.columns.values(), *ignored])}
    for name in table.header:
        word = plain(name)
        if word not in understood and _SOUNDS_LIKE_CONSENT.search(word) and not _ABOUT_CONSENT.search(word):
            raise InputError(
                f"Its column '{name}' may say whose rows can be used. "
                "Name it with --consent-column or --opt-out-column, or else with --ignore-columns."
            )

    # In JSON an opt-out may be written only where it is true, and so be among the roles but not the columns.
    cases = [f"WHEN NOT {_says(r, _NO, _OPTED_IN)} THEN {_REFUSAL}" for r in _MUST_SAY_NO if r in table.roles]
    for role in (role for role in _MUST_SAY_YES if role in table.columns):
        code = f"if({_says(role, _NO, _REFUSED)}, {_REFUSAL}, {CODES[Skip.UNCLEAR_CONSENT]})"
        cases.append(f"WHEN NOT {_says(role, _YES, _OPTED_IN)} THEN {code}")
    return f"CASE {' '.join(cases)} ELSE 0 END" if cases else "0"


def _says(role: str, *patterns: str) -> str:
    return f"regexp_full_match(lower(trim(coalesce({role}, ''))), '{'|'.join(patterns)}')"
