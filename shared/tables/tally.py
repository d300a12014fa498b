"""The account of a read: every row is either used, or skipped for a reason."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shared.tables.table import Table


@dataclass
class Tally:
    """Counts the rows that were used, and those skipped for each reason."""

    used: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    first: dict[str, str] = field(default_factory=dict)
    """Where each reason first applied, such as 'orders.csv line 7'."""

    @property
    def read(self) -> int:
        """Titles, headers and empty rows are not counted."""
        return self.used + sum(self.skipped.values())

    def add(self, table: Table, *, used: int, skipped: Mapping[str, int], first: Mapping[str, int]) -> None:
        """Count one table after a full scan. `first` holds record numbers, from 0; new reasons need one."""
        self.used += used
        new = [reason for reason, count in skipped.items() if count and reason not in self.first]
        places = table.places([first[reason] for reason in new], used + sum(skipped.values()))
        self.first |= dict(zip(new, places, strict=True))
        for reason, count in skipped.items():
            self.skip(reason, count, "")
        for reason, (count, line) in table.faults.items():
            self.skip(reason, count, table.place(line))

    def skip(self, reason: str, count: int, place: str) -> None:
        """Count skipped rows, the first of which stands at `place`."""
        if count:
            self.skipped[reason] = self.skipped.get(reason, 0) + count
            self.first.setdefault(reason, place)

    def lines(self) -> list[str]:
        """The account, for an operator."""
        reasons = sorted(self.skipped, key=lambda reason: -self.skipped[reason])
        return [
            f"Rows: {self.read:,} read, {self.used:,} used, {self.read - self.used:,} skipped",
            *(f"  {self.skipped[reason]:,} {reason} (first: {self.first[reason]})" for reason in reasons),
        ]
