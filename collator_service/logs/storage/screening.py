"""Finds sensitive and denied rows in parts that were stored under other lists than today's."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from collator_service.logs.reports import CATEGORIES
from collator_service.logs.storage.manifest import Part
from collator_service.logs.storage.parts import engine, parquet
from collator_service.logs.terms.deny import Denied
from shared.arrays import Integers
from shared.recipe.options import Signal
from shared.tables.workspace import Workspace

IS_LISTED = f"({' OR '.join(f'coalesce({s} IN (SELECT key FROM listed_{s}), false)' for s in Signal)})"
"""SQL that says whether a row has a listed term. As at ingest, one such term keeps out the whole row."""
_TERMS_AT_ONCE = 100_000


def load_listed(space: Workspace, parts: Sequence[Part], denied: Denied) -> None:
    """Make the tables that `IS_LISTED` and `sensitive_visits` read, for the rows of these parts."""
    if parts:
        for signal, (keys, reasons) in _listed(tuple(part.terms for part in parts), denied).items():
            space.load(f"listed_{signal}", {"key": keys, "reasons": reasons})


def sensitive_visits(rows: str) -> str:
    """Return SQL for the person, category and time of each sensitive visit among `rows`."""
    each = f"range({len(CATEGORIES)}) AS categories(category) ON (reasons >> category) & 1 = 1"
    visits = (
        f"SELECT person, category, time FROM {rows} JOIN (listed_{signal} JOIN {each}) ON {signal} = key"
        for signal in Signal
    )
    return f"({' UNION ALL '.join(visits)})"


@functools.lru_cache(maxsize=1)  # a part never changes, and a job reads several times
def _listed(files: tuple[Path, ...], denied: Denied) -> dict[Signal, Integers]:
    """For each signal, a row with the keys of its listed terms and a row with their reasons."""
    listed: dict[Signal, Integers] = {}
    with engine(None) as space:
        for signal in Signal:
            found = [np.empty((2, 0), np.int64)]
            terms = space.db.execute(
                f"SELECT DISTINCT key, text FROM {parquet(files)} WHERE signal = '{signal}'"
            )
            while batch := terms.fetchmany(_TERMS_AT_ONCE):
                keys, texts = zip(*batch, strict=True)
                reasons = denied.reasons(signal, texts)
                found.append(np.array([keys, reasons], np.int64)[:, reasons > 0])
            listed[signal] = np.ascontiguousarray(np.hstack(found))
    return listed
