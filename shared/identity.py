"""The one set of rules by which both parties spell a person's ID.

E-mail addresses and phones follow UID2. A change to the key of an address, phone or hash needs a new
`RULES_VERSION`: parties that normalise differently match almost nobody, and get no error. Any other change
must leave the former key within reach of `known_keys`.
"""

import binascii
import hashlib
import re
import unicodedata
from typing import NewType

from shared.errors import InputError
from shared.placeholders import NOBODY, STAND_IN

RULES_VERSION = 1

HASH_ADVICE = (
    "Hashed IDs match only if they were normalised by Sidelight's rules first. Those made for Meta are not: "
    "it hashes phones without the plus, and keeps the dots in Gmail addresses."
)
"""What to add where a file of hashes matches nobody, or too few."""

Identifier = NewType("Identifier", bytes)
"""32 bytes that stand for a key. Anyone can compute them from a guess, so they are as secret as the ID."""

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u202d\u2060\ufeff"))
_TEXT_GUARD = re.compile(r"""="(.*)"|'([-+=@\d].*)""")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s.]+(?:\.[^@\s.]+)+")
_PLAIN_ADDRESS = re.compile(r"[a-z0-9._+-]++@[a-z0-9.-]++")
_WRAPPED_ADDRESS = re.compile(r"[^<>]*<([^<>]+)>|mailto:(.+)")
_HEX_HASH = re.compile(r"[0-9a-f]{64}")
_PREFIXED_HASH = re.compile(r"[0\\][xX][0-9a-fA-F]{64}")  # as SQL Server and PostgreSQL print bytes
_BASE64_HASH = re.compile(r"[A-Za-z0-9+/]{43}=")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WHOLE_FLOAT = re.compile(r"(-?\d+)[.,]00?")
_THOUSANDS = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+)(?:\.00?)?")
_ROUNDED = re.compile(r"\d(?:[.,]\d+[eE]\+?|[eE]\+)\d{1,3}")
_E164 = re.compile(r"\+[1-9][0-9]{6,14}")
_DIALLED = re.compile(r"(?:tel:)?(\(?\+?[0-9][0-9\s()./\u2010-\u2015-]{6,30})")
# Without a plus sign, only these layouts show where the country code ends: 44 (20) ..., 1-234-567-8901.
_COUNTRY_FIRST = re.compile(r"([1-9]\d{0,2})[ .-]?\(\d|(1)[ .-]\d{3}[ .-]\d{3}[ .-]\d{4}$")
# Country codes of one and two digits (ITU-T E.164); all others have three.
_ZERO_AFTER_COUNTRY = re.compile(r"\+(?>[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3})0")


def normalize(raw: str, phone_region: str | None = None) -> str | None:
    """The key under which `raw` is matched, or None if it names nobody.

    Bare digits are a customer number, unless `phone_region` (such as 'US') says where they are dialled.
    """
    if _PLAIN_ADDRESS.fullmatch(raw):  # most IDs are, and need no cleaning
        address = _without_gmail_marks(raw)
        return None if STAND_IN.match(address) else address
    if (key := _key(raw, phone_region)) is None or STAND_IN.match(key):
        return None
    return normalize(key[2:]) if len(key) == 66 and _PREFIXED_HASH.fullmatch(key) else key


def known_keys(raw: str, phone_region: str | None = None) -> list[str]:
    """The key of `raw`, and then any other under which an earlier release stored or erased that person.

    Earlier releases took a hash with a prefix for an opaque ID, and a stand-in for somebody's address.
    """
    return [key for key in dict.fromkeys([normalize(raw, phone_region), _key(raw, phone_region)]) if key]


def _key(raw: str, phone_region: str | None) -> str | None:
    text = cell_text(raw)
    lower = text.lower()
    if "@" in text:
        return _address(lower)
    if lower in NOBODY:
        return None
    if len(text) >= 36:
        if _BASE64_HASH.fullmatch(text):
            return normalize(binascii.a2b_base64(text).hex())
        return lower if _HEX_HASH.fullmatch(lower) or _UUID.fullmatch(lower) else text
    if not text.isdigit() and (number := _WHOLE_FLOAT.fullmatch(text) or _THOUSANDS.fullmatch(text)):
        if number.re is _WHOLE_FLOAT and int(number[1]) > 2**53:
            raise _digits_lost()
        return _key(number[1].replace(",", ""), phone_region)
    if text.isdigit() and not phone_region:
        return text
    return _phone(lower, phone_region) or text


def cell_text(raw: str) -> str:
    """An ID or SKU without what a spreadsheet puts around it. Refuses one that a spreadsheet has rounded."""
    text = raw if raw.isascii() else unicodedata.normalize("NFC", raw.translate(_INVISIBLE))
    text = text.replace("\0", "").strip()
    while text.startswith(("'", "=")) and (guarded := _TEXT_GUARD.fullmatch(text)):
        text = (guarded[1] or guarded[2] or "").strip()
    if text[1:2] in ".,eE" and _ROUNDED.fullmatch(text):
        raise _digits_lost()
    return text


def identifier(key: str) -> Identifier:
    """What is hashed for matching. A plain address or phone and its SHA-256 give the same value."""
    if len(key) == 64 and _HEX_HASH.fullmatch(key):
        return Identifier(bytes.fromhex(key))
    # No text encodes to the byte 0xFF, so an opaque ID never collides with an address or a phone.
    domain = b"" if is_contact(key) else b"\xffsidelight opaque id\xff"
    return Identifier(hashlib.sha256(domain + key.encode(errors="surrogatepass")).digest())


def is_contact(key: str) -> bool:
    """Whether the key means the same person to everyone: an e-mail address, a phone, or a hash of one."""
    return kind(key) != "opaque"


def kind(key: str) -> str:
    """'email', 'phone', 'hash' or 'opaque'."""
    if "@" in key:
        return "email" if _ADDRESS.fullmatch(key) else "opaque"
    if _E164.fullmatch(key):
        return "phone"
    return "hash" if _HEX_HASH.fullmatch(key) else "opaque"


def check_region(phone_region: str | None) -> None:
    """Refuse a region that is no country's code."""
    if phone_region:
        import phonenumbers

        if phone_region.upper() not in phonenumbers.SUPPORTED_REGIONS:
            raise InputError("--phone-region takes a country's two-letter code, such as US or GB.")


def _address(text: str) -> str:
    while (text[-1] == ">" or text.startswith("mailto:")) and (wrapped := _WRAPPED_ADDRESS.fullmatch(text)):
        if "@" not in (inner := (wrapped[1] or wrapped[2]).strip()):
            break
        text = inner
    return _without_gmail_marks(text)


def _without_gmail_marks(text: str) -> str:
    if text.endswith("@gmail.com") and (name := text[:-10].partition("+")[0].replace(".", "")):
        return f"{name}@gmail.com"
    return text


def _phone(text: str, region: str | None) -> str | None:
    if not (dialled := _DIALLED.fullmatch(text)):
        return None
    text = dialled[1]
    digits = re.sub(r"\D", "", text)
    if "+" in text:
        # phonenumbers takes 30 times as long, and is needed only for a trunk zero, as in +44 (0)20 ...
        number = f"+{digits}"
        return _e164(number, None) if _ZERO_AFTER_COUNTRY.match(number) else _if_e164(number)
    if region and len(digits) >= 7 and (national := _e164(digits, region.upper())):
        return national
    if layout := _COUNTRY_FIRST.match(text):
        return _e164(f"+{digits}", None, country=int(layout[1] or layout[2]))
    return None


def _e164(number: str, region: str | None, country: int | None = None) -> str | None:
    """Judges by length alone: which ranges are in use changes between releases of phonenumbers."""
    import phonenumbers

    check_region(region)
    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return None
    length = phonenumbers.is_possible_number_with_reason(parsed)
    if length != phonenumbers.ValidationResult.IS_POSSIBLE or country not in (None, parsed.country_code):
        return None
    return _if_e164(phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164))


def _if_e164(number: str) -> str | None:
    return number if _E164.fullmatch(number) else None


def _digits_lost() -> InputError:
    return InputError(
        "An ID has lost digits by being stored as a number, as when a spreadsheet writes 1.23457E+15. "
        "Export the file again, with IDs as text."
    )
