"""How a file was understood, and the question to the operator where too much of it was not."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shared.errors import InputError
from shared.tables.dates import is_date
from store_agent.orders.options import OrderOptions, listed
from store_agent.orders.values import words_of

TRACE = 0.01
"""The share of a file's rows that may hold unknown words. They are skipped; more are a question."""

UNKNOWN = "unknown"

_SHOWN_WORDS = 8
_LISTED_WORDS = 100
_FIT_TO_SHOW = re.compile(r"(?!.*\d{5})[\w .,:;()/&'+#?!-]{1,60}")


@dataclass(frozen=True)
class Word:
    """One word of a column of statuses, events or stock."""

    column: str
    word: str
    rows: int
    meaning: str


@dataclass(frozen=True)
class Export:
    """How one file or table was understood."""

    name: str
    source: str
    columns: dict[str, str]
    """The column that was taken for each role."""
    words: tuple[Word, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences about anything that the operator may want to put right."""


def declared_words(options: OrderOptions) -> dict[str, bool]:
    """For each word that the operator explained, as `words_of` spells it: whether it means a sale."""
    declared = ((options.purchase_words, True), (options.skip_words, False))
    return {words_of(word): is_sale for words, is_sale in declared for word in listed(words)}


def count_words(column: str, cells: Iterable[tuple[str, int, str]]) -> list[Word]:
    """List a column's words, commonest first, from each distinct cell with its rows and meaning.

    A cell that may be a person's data, or that a terminal would act on, is not shown.
    """
    counts: Counter[tuple[str, str]] = Counter()
    for text, rows, meaning in sorted(cells, key=lambda cell: -cell[1]):
        word = text.strip()
        if is_date(word):
            word = "(a date)"
        elif len(counts) >= _LISTED_WORDS or not _FIT_TO_SHOW.fullmatch(word):
            word = "(other text)"
        counts[word, meaning] += rows
    return [Word(column, word, rows, meaning) for (word, meaning), rows in counts.most_common() if rows]


def check_understood(words: Sequence[Word], rows: int, sale: str) -> None:
    """Stop if unknown words cover more than a trace of the `rows`. `sale` says what a good word means."""
    unknown = [word for word in words if word.meaning == UNKNOWN]
    if sum(word.rows for word in unknown) > TRACE * rows:
        column = max(unknown, key=lambda word: word.rows).column
        shown = [f"'{word.word}' ({word.rows:,})" for word in unknown if word.column == column]
        if len(shown) > _SHOWN_WORDS:
            shown[_SHOWN_WORDS:] = ["..."]
        raise InputError(
            f"Its column '{column}' has words that are not known: {', '.join(shown)}. List those that mean "
            f"{sale} with --purchase-words and the others with --skip-words, or give --ignore-columns "
            f"'{column}' if the column does not bear on that."
        )
