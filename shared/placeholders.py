"""What people and programs write where they have no value. Both parties use these lists."""

import hashlib
import re

NEVER_A_NAME = frozenset({"NULL", "\\N", "#N/A", "(not set)"})
"""The placeholders that cannot be an item's name, as `NA` or `None` can."""

NO_VALUE = NEVER_A_NAME | {
    *("", "-", "--", "[]", "null", "N/A", "n/a", "<NA>", "NA", "NaN", "nan", "NaT", "None", "undefined"),
    *("(not provided)", "(none)", "(null)", "(empty)", "(direct)"),
}
"""An empty cell as databases, spreadsheets and analytics tools spell it, in their own case."""

BLANKS = frozenset(word.lower() for word in NO_VALUE)

NOBODY = BLANKS | {
    *("?", "-1", "nil", "anonymous", "unknown", "not set", "no customer"),
    *("guest", "guest customer", "guest user", "cash", "cash customer", "cash sale"),
    *(f"walk{gap}in{noun}" for gap in ("", " ", "-") for noun in ("", " customer")),
    *("0" * length for length in range(1, 21)),
    "00000000-0000-0000-0000-000000000000",
    hashlib.sha256(b"").hexdigest(),
}
"""IDs, in lower case, that name no person."""

# `non_identity` is Cloudflare's, and `deleted@site.invalid` is what WordPress leaves of an erased address.
STAND_IN = re.compile(
    r"(?:[^@._+-]*+[._+-])*(?:do[._-]?not|no)[._-]?reply[^@]*@"
    r"|(?:no[._-]?e?[._-]?mail(?:[._+-][^@]*|\d+)?|non_identity|none|null|n/a|unknown|anonymous|guest"
    r"|walk[._-]?in|deleted|redacted|postmaster|mailer-daemon)@"
    r"|na@na\.|[^@]*@no-?e?mail\.|\+\d{1,3}(\d)\1{6,}$"
)
"""Matches the start of a normalised address or phone that stands in for a missing one."""


def is_blank(text: str) -> bool:
    """Whether a cell is some program's way to write nothing."""
    return text.strip().lower() in BLANKS
