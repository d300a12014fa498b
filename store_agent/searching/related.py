"""Related searches: what people type next, by the shop's own search log."""

import json
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import Stemmer
from numpy.typing import NDArray

from shared.errors import InputError
from shared.identity import normalize
from store_agent.model.contents import Model
from store_agent.searching.index import LANGUAGE, plain_words
from store_agent.searching.options import SearchSetup

FOLLOW_UPS = "search_follow_ups"
"""The model's extra array: JSON from each query to its follow-ups. It says nothing of who typed them."""
MIN_PEOPLE = 5
"""A follow-up counts only if this many different people typed it after the same query."""
MAX_FOLLOW_UPS = 3
SESSION_SECONDS = 1800

_COLUMNS = {
    "person": ("customer_id", "customer", "email", "user_id", "user", "visitor_id", "client_id", "anonid"),
    "query": ("query", "search_term", "search_query", "query_text", "search", "q"),
    "time": ("timestamp", "time", "datetime", "query_time", "created_at", "event_timestamp"),
}


def search_extras(setup: SearchSetup, previous: Model | None = None) -> dict[str, NDArray[Any] | None]:
    """The arrays that keep this setup in a model. Where it is silent, they are those of `previous`."""
    extras = {name: previous.extras.get(name) for name in (LANGUAGE, FOLLOW_UPS)} if previous else {}
    if setup.language:
        extras[LANGUAGE] = np.array(_known_language(setup.language))
    if setup.search_log:
        extras[FOLLOW_UPS] = np.frombuffer(json.dumps(read_follow_ups(setup.search_log)).encode(), np.uint8)
    return extras


def with_search(model: Model, setup: SearchSetup, previous: Model | None = None) -> Model:
    """The model with this setup."""
    return model.with_extras(search_extras(setup, previous))


def follow_ups_of(model: Model, words: list[str]) -> list[str]:
    """The searches that most often follow a search for these plain words."""
    return model.derived(_stored).get(" ".join(words), [])


def read_follow_ups(log: Path) -> dict[str, list[str]]:
    """For each query of a log, its commonest follow-ups. Rows without times count in the file's order."""
    from shared.tables import times
    from shared.tables.reading import load_table, naming
    from shared.tables.sources import Expected, Source
    from shared.tables.workspace import workspace

    with workspace() as space:
        source = Source("search log", _COLUMNS, needs=(("person",), ("query",)), short_rows=True)
        table = load_table(space, log, Expected([source], flag=""))
        with naming(table.label):
            seconds = times.seconds(table, "time", needed=True)
            rows = table.scan(lambda rows: f"SELECT person, query, coalesce({seconds}, 0) FROM {rows}")
    searches = defaultdict(list)
    for typed_id, query, time in sorted(rows, key=lambda row: row[2]):
        if query and (person := normalize(typed_id or "")) and (words := query.casefold().split()):
            searches[person].append((" ".join(words), time))
    people = defaultdict(set)
    for person, typed in searches.items():
        for (query, time), (following, then) in pairwise(typed):
            if then - time <= SESSION_SECONDS and (words := plain_words(query)) != plain_words(following):
                people[" ".join(words), following].add(person)
    found = defaultdict(list)
    for query, following in sorted(people, key=lambda pair: (-len(people[pair]), pair)):
        if len(people[query, following]) >= MIN_PEOPLE:
            found[query].append(following)
    return {query: following[:MAX_FOLLOW_UPS] for query, following in found.items()}


def _known_language(language: str) -> str:
    try:
        Stemmer.Stemmer(language := language.strip().lower())
    except KeyError:
        raise InputError(f"--language must be one of: {', '.join(Stemmer.algorithms())}.") from None
    return language


def _stored(model: Model) -> dict[str, list[str]]:
    return dict(json.loads(model.extras[FOLLOW_UPS].tobytes())) if FOLLOW_UPS in model.extras else {}
