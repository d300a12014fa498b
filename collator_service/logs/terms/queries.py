"""Search terms: where engines put them in a URL, and the stemmed form that is stored."""

import functools
import re
import unicodedata
from typing import NamedTuple

import Stemmer


class Engine(NamedTuple):
    """A results page. Host and path are both fixed, so that a search of one's own mail is not read."""

    host: str
    path: str
    parameter: str


_ANY_COUNTRY = r"(?:com|(?:com?\.)?[a-z]{2})"

ENGINES = (
    Engine(rf"google\.{_ANY_COUNTRY}", "search", "q"),
    Engine(r"(?:[a-z]{2}\.)?bing\.com", "(?:(?:images|videos|news)/)?search|shop", "q"),
    Engine(r"(?:html\.|lite\.|noai\.|safe\.|start\.)?duckduckgo\.com", "|html|lite", "q"),
    Engine(r"ecosia\.org", "search|images|videos|news", "q"),
    Engine(r"search\.brave\.com", "search|images|videos|news", "q"),
    Engine(rf"(?:[a-z]+\.)?search\.yahoo\.{_ANY_COUNTRY}", "(?:yhs/|mobile/)?search[^?#]*", "p"),
    Engine(r"baidu\.com", "s|baidu", "(?:wd|word)"),
    Engine(rf"yandex\.{_ANY_COUNTRY}|ya\.ru", "(?:images/|video/)?(?:touch/)?search(?:/touch)?", "text"),
    Engine(r"search\.naver\.com", r"search\.naver", "query"),
    Engine(r"(?:[a-z]{2}\.)?startpage\.com", "(?:sp|do)/d?search|search", "(?:query|q)"),
)

_PASTED_URL = re.compile(
    r"(?:.*?://(?:[^/?#]*@)?|\W*+(?:site:)?(?=[\w.-]+\.[a-z]{2,20}(?:[:/?#]|$)))(?:www\.)?([^/?#]*)"
)
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])")
"""Thai, Lao, kana and Han have no spaces. Each sign counts as a word, so a denied term is still found."""


def search_terms(url: str) -> str:
    """SQL for the decoded search terms in the SQL value `url`, or NULL."""
    parameters = dict.fromkeys(engine.parameter for engine in ENGINES)
    cases = " ".join(
        f"WHEN regexp_matches({url}, '{_results_page(parameter)}') "
        f"THEN regexp_extract({url}, '^[^?#]*\\?(?:[^#]*?&)??{parameter}=([^&#]*)', 1)"
        for parameter in parameters
    )
    decoded = f"try(url_decode(replace(CASE {cases} END, '+', ' ')))"
    searched = f"CASE WHEN regexp_matches({url}, '{_results_page(*parameters)}') THEN {decoded} END"
    return f"CASE WHEN contains({url}, '?') THEN {searched} END"


def _results_page(*parameters: str) -> str:
    pages = "|".join(
        rf"(?:{engine.host})\.?(?::\d+)?/?(?:/(?:{engine.path}))?/?\?"
        for engine in ENGINES
        if engine.parameter in parameters
    )
    return rf"(?i)^\s*(?:https?://)?(?:www\.|m\.)?(?:{pages})"


def stemmed(query: str) -> str:
    """The words of a query in their order, without case or punctuation, cut by Snowball's English stemmer."""
    return " ".join(filter(None, map(_stems, query.split())))


@functools.lru_cache(maxsize=1 << 17)
def _stems(token: str) -> str:
    token = unicodedata.normalize("NFKC", token).casefold()
    if not (token.isascii() and token.isalnum()):
        token = _UNSPACED.sub(r" \1 ", "".join(map(_letter, _without_path(token))))
    # A stemmer must not be shared between threads, and without a cache of its own it is cheap to make.
    return " ".join(Stemmer.Stemmer("english", 0).stemWords(token.split()))


def _without_path(token: str) -> str:
    """People paste URLs into search boxes. Like any other URL, these are cut to their host."""
    return url[1] if (url := _PASTED_URL.match(token)) else token


def _letter(sign: str) -> str:
    """Apostrophes and invisible signs, such as a soft hyphen, do not end a word."""
    category = unicodedata.category(sign)
    return sign if category[0] in "LMN" else "" if category == "Cf" or sign in "'\u2019" else " "
