"""What the reader of each format hands over, and the tidy copy that an irregular file is read from."""

import csv
import glob
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shared.tables.limits import MAX_LINE
from shared.tables.sources import Match
from shared.tables.workspace import Workspace, literal

MALFORMED = "malformed row"
UNDECODABLE = "not in the file's encoding"

IRREGULAR = "error('irregular row')"
"""SQL that stops a scan of the file itself, so that the scan is run again on a tidy copy."""

Faults = dict[str, tuple[int, int]]
"""For each reason why rows could not be read: how many, and the line of the first."""

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Rows:
    match: Match
    cells: Mapping[str, str]
    """An SQL expression over `relation` for each role that may have values."""
    relation: str
    """What follows FROM."""
    locate: Callable[[Sequence[int], int], list[int]]
    """Given some records' numbers, counted from 0, and the count of all records: their lines."""
    unit: str = "line"
    faults: Faults = field(default_factory=dict)
    tidied: "Callable[[Callable[[float], None]], Rows] | None" = None
    """The slower reading that copes with every irregularity."""


def path_literal(path: Path) -> str:
    return literal(glob.escape(str(path)))


def count_fault(faults: Faults, reason: str, line: int) -> None:
    count, first = faults.get(reason, (0, line))
    faults[reason] = (count + 1, first)


def tidy_copy(path: Path, records: Iterable[tuple[int, Sequence[str]]], width: int, faults: Faults) -> str:
    """Write numbered records in a form that DuckDB is sure to read. The columns are line, c0, c1 and so on."""
    with path.open("w", encoding="utf-8", newline="") as file:
        write = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerow
        for line, cells in records:
            joined = "".join(cells)
            if not joined.isascii() and _SURROGATE.search(joined):
                count_fault(faults, UNDECODABLE, line)
            else:
                write((line, *cells))
    names = "".join(f", c{column}: 'VARCHAR'" for column in range(width))
    return (
        f"read_csv({path_literal(path)}, auto_detect = false, header = false, hive_partitioning = false, "
        f"delim = ',', quote = '\"', escape = '\"', new_line = '\\n', max_line_size = {4 * MAX_LINE}, "
        f"buffer_size = {8 * MAX_LINE}, columns = {{line: 'BIGINT'{names}}})"
    )


def lines_in_copy(space: Workspace, relation: str) -> Callable[[Sequence[int], int], list[int]]:
    return lambda records, total: [
        space.run(f"SELECT line FROM {relation} LIMIT 1 OFFSET {record}")[0][0] for record in records
    ]
