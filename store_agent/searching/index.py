"""An inverted index of the catalog's titles, categories and descriptions.

An item's weight for a term is BM25F (Robertson, Zaragoza and Taylor, CIKM 2004):

    weight = idf * f (K1 + 1) / (f + K1),   idf = log(1 + (items - n + 0.5) / (n + 0.5))
    f      = the sum over fields of  FIELD_WEIGHT * count / (1 - B + B * length / mean length)

where n items have the term. A term is the Snowball stem of a word without its accents.
"""

import threading
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import chain

import numpy as np
import Stemmer

from shared.arrays import Factors, Flags, Integers
from store_agent.model import ragged
from store_agent.model.contents import Model
from store_agent.model.words import words_of

K1, B = 1.2, 0.75
FIELD_WEIGHTS = (1.0, 0.2, 0.1)
"""The weights of the title, the category and the description."""
ONE_SLIP_LETTERS, TWO_SLIPS_LETTERS = 5, 9
"""The shortest words in which so many typing slips are forgiven."""
MIN_PREFIX_LETTERS = 3
LANGUAGE = "search_language"
"""The model's extra array that names the stemmer."""
DEFAULT_LANGUAGE = "english"

_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_stemming = threading.Lock()  # a stemmer must not be called from two threads at once


def plain_words(text: str) -> list[str]:
    """The words of a text, in lower case and without accents."""
    return words_of(unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).translate(_ACCENTS)))


class TextIndex:
    """Which items have which terms. Each field holds one text for each item."""

    def __init__(self, fields: Sequence[Iterable[str]], language: str = DEFAULT_LANGUAGE) -> None:
        self._stemmer = Stemmer.Stemmer(language, 0)
        self._terms: dict[str, int] = {}
        self._word_terms: dict[str, int] = {}
        token_terms = cache(self._add_token)

        @lru_cache(4096)  # many items share a category, or have no description
        def text_terms(text: str) -> tuple[int, ...]:
            return tuple(chain.from_iterable(map(token_terms, text.split())))

        cells, frequencies = [], []
        for texts, field_weight in zip(fields, FIELD_WEIGHTS, strict=False):
            rows = list(map(text_terms, texts))
            lengths = np.fromiter(map(len, rows), np.int64)
            terms = np.fromiter(chain.from_iterable(rows), np.int64)
            cells.append(terms << 32 | np.repeat(np.arange(len(rows)), lengths))
            usual = lengths.sum() / (np.count_nonzero(lengths) or 1) or 1
            frequencies.append(np.repeat(field_weight / (1 - B + B * lengths / usual), lengths))
        self.item_count = len(rows)

        distinct, cell = np.unique(np.concatenate(cells), return_inverse=True)
        frequency = np.bincount(cell, np.concatenate(frequencies))
        self.item_counts = np.bincount(distinct >> 32, minlength=len(self._terms))
        """How many items have each term."""
        idf = np.log1p((self.item_count - self.item_counts + 0.5) / (self.item_counts + 0.5))
        self._starts, self._items = ragged.starts_of(self.item_counts), distinct.astype(np.int32)
        self._weights = (idf[distinct >> 32] * frequency * (K1 + 1) / (frequency + K1)).astype(np.float32)
        self._correct = lru_cache(4096)(partial(_correct, sorted(self._word_terms), self._word_terms))

    def find_all(self, words: list[str]) -> list[int]:
        """The distinct terms of typed words. An unknown word counts as the likeliest that was meant."""
        with _stemming:
            terms = [self._terms.get(stem) for stem in self._stemmer.stemWords(words)]
        meant = (
            max(self._correct(word), key=self.item_counts.item, default=None) if term is None else term
            for word, term in zip(words, terms, strict=True)
        )
        return [term for term in dict.fromkeys(meant) if term is not None]

    def best_matches(self, terms: list[int], allowed: Flags) -> tuple[Integers, Factors]:
        """The sorted, allowed items that have the most of `terms`, and their BM25 scores."""
        if not terms:
            return self._items[:0], self._weights[:0]
        spans = [ragged.span(self._starts, term) for term in terms]
        items, scores = self._items[spans[0]], self._weights[spans[0]]
        if len(terms) == 1:
            return items[kept := allowed.take(items)], scores[kept]
        counts, totals = np.zeros(self.item_count, np.int8), np.zeros(self.item_count, np.float32)
        for span in spans:
            counts[self._items[span]] += 1
            totals[self._items[span]] += self._weights[span]
        counts *= allowed
        items = np.flatnonzero(counts == max(counts.max(), 1)).astype(np.int32)
        return items, totals[items]

    def match(self, terms: Integers, weights: Factors) -> Factors:
        """Every item's BM25 score for a query of weighted terms."""
        starts, cells = ragged.take(self._starts, terms)
        scores = self._weights[cells] * np.repeat(weights, np.diff(starts))
        return np.bincount(self._items[cells], scores, self.item_count).astype(np.float32)

    def terms_of(self, items: Integers) -> tuple[Integers, Integers, Factors]:
        """The terms of these items: for each, its item's position in `items`, the term and its weight."""
        item_starts, terms, weights = self._by_item
        starts, cells = ragged.take(item_starts, items)
        return ragged.rows_of(starts), terms[cells], weights[cells]

    @cached_property
    def words(self) -> list[str]:
        """For each term, the shortest of the catalog's words that has it as a stem."""
        longest_first = sorted(self._word_terms, key=len, reverse=True)
        shortest = {self._word_terms[word]: word for word in longest_first}
        return [shortest[term] for term in range(len(self._terms))]

    def warm(self) -> None:
        """Prepares now all that first use would."""
        _ = self._by_item, self.words, self._correct("")

    @cached_property
    def _by_item(self) -> tuple[Integers, Integers, Factors]:
        order = np.argsort(self._items, kind="stable")
        starts = ragged.starts_of(np.bincount(self._items, minlength=self.item_count))
        return starts, ragged.rows_of(self._starts).astype(np.int32)[order], self._weights[order]

    def _add_token(self, token: str) -> list[int]:
        words = plain_words(token)
        terms = [self._terms.setdefault(stem, len(self._terms)) for stem in self._stemmer.stemWords(words)]
        self._word_terms.update(zip(words, terms, strict=True))
        return terms


def _correct(words: list[str], terms: dict[str, int], typed: str) -> list[int]:
    """The terms of the sorted `words` that are the fewest slips from `typed`, or else begin with it."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if not typed.isalpha() or len(typed) < MIN_PREFIX_LETTERS:  # 250ml is no slip for 750ml
        return []
    slips = sum(len(typed) >= letters for letters in (ONE_SLIP_LETTERS, TWO_SLIPS_LETTERS))
    near = process.extract(typed, words, scorer=OSA.distance, score_cutoff=slips, limit=20)
    nearest = [word for word, distance, _ in near if distance == near[0][1]]
    begun = words[bisect_left(words, typed) : bisect_left(words, typed + "\U0010ffff")]
    return [terms[word] for word in nearest or begun]


def index_of(model: Model) -> TextIndex:
    """The index of a model's catalog, which is built on first use."""
    return model.derived(_build)


def _build(model: Model) -> TextIndex:
    categories = model.category_names[model.item_categories].tolist()
    language = str(model.extras.get(LANGUAGE, DEFAULT_LANGUAGE))
    return TextIndex((model.titles, categories, model.descriptions), language)
