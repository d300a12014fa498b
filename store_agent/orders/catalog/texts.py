"""A product's title, description and links, made fit to show."""

import functools
import html
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from shared.arrays import Texts

MAX_TITLE = 200
MAX_DESCRIPTION = 2_000
MAX_LINK = 500

_SPACES_AND_CONTROLS = re.compile(r"(?:\x1b\[[\d;]*m|[\s\x00-\x1f\x7f-\x9f])+")
_MARKUP = re.compile(r"<(?:style|script)\b[^<]*|<[a-z/!][^<>]*>|\\n", re.IGNORECASE)
_WEB_LINK = re.compile(r"(?:https?://|/)(?:[^,\x00-\x1f\x7f-\x9f]++|,(?! |https?://))*+", re.IGNORECASE)


def one_line(texts: Iterable[str], longest: int) -> Texts:
    """Cut each text to one line, with nothing in it that a terminal would act on."""

    @functools.cache
    def cut(text: str) -> str:
        text = unicodedata.normalize("NFC", text.strip()[: 10 * longest])
        if "  " in text or not text.isprintable():
            text = _SPACES_AND_CONTROLS.sub(" ", text).strip()
        return text[:longest]

    return np.array([text and cut(text) for text in texts], object)


def descriptions(pages: Iterable[str]) -> Texts:
    """The words of each piece of HTML."""
    return one_line((page and html.unescape(_MARKUP.sub(" ", page)) for page in pages), MAX_DESCRIPTION)


def links(cells: Iterable[str]) -> Texts:
    """The first link of each cell if it is a web link, and '' for any other, such as `javascript:`."""
    found = (cell and _WEB_LINK.match(cell) for cell in cells)
    return np.array([link[0] if link and len(link[0]) <= MAX_LINK else "" for link in found], object)
