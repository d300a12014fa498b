"""Bytes into text, for the encodings in which people save files."""

from charset_normalizer import CharsetMatch, from_bytes


def reading_of(content: bytes) -> CharsetMatch | None:
    """`str` of it is the text. None if the bytes are not UTF-8, UTF-16 or Windows-1252."""
    readings = from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False
    )
    # Its ranking by language can put Windows-1252 above valid UTF-8 in a table with few words.
    best = min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=None)
    return best if best is not None and str(best).count("\0") <= len(content) // 20 else None
