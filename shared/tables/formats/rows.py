"""What the reader of each format hands over."""

import glob
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shared.tables.sources import Match
from shared.tables.workspace import literal

MALFORMED = "malformed row"
UNDECODABLE = "not in the file's encoding"

IRREGULAR = "error('irregular row')"
"""SQL that stops a scan of the file itself, so that the scan is run again on a mended copy."""

Faults = dict[str, tuple[int, int]]
"""For each reason why rows could not be read: how many, and the line of the first."""


@dataclass(frozen=True)
class Rows:
    """A file's rows as SQL, and the way back from a row to its line."""

    match: Match
    cells: Mapping[str, str]
    """An SQL expression over `relation` for each role that may have values."""
    relation: str
    """What follows FROM."""
    locate: Callable[[Sequence[int], int], list[int]]
    """Given some records' numbers, counted from 0, and the count of all records: their lines."""
    unit: str = "line"
    faults: Faults = field(default_factory=dict)
    joins: Sequence[int] = ()
    """The numbers of the records that follow a repeated header."""
    mended: Callable[[Callable[[float], None]], Rows] | None = None
    """The slower reading that copes with every irregularity."""


def path_literal(path: Path) -> str:
    """A path as an SQL string that DuckDB cannot take for a pattern."""
    return literal(glob.escape(str(path)))


def count_fault(faults: Faults, reason: str, line: int) -> str:
    """Count a row that cannot be read, and return the empty text that replaces it in the mended copy."""
    count, first = faults.get(reason, (0, line))
    faults[reason] = (count + 1, first)
    return ""
