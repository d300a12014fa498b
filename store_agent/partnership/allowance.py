"""How many identifiers the collator may ask about. Each one could be a guess at a customer's address."""

import sqlite3
from dataclasses import dataclass

from shared import conditions
from shared.conditions import DAY
from shared.errors import InputError
from shared.storage.sqlite import transaction
from store_agent.partnership.state import AgentState

MONTH = 30 * DAY
MIN_MONTHLY = 10_000
MAX_ALLOWED = 10**12


@dataclass(frozen=True)
class Balance:
    first: int
    monthly: int
    """Added at the start of every month, the first included."""
    spent: int
    left: int


class Allowance:
    def __init__(self, state: AgentState) -> None:
        self._state, self._path = state, state.path

    def open(self, identifiers: int) -> None:
        """The default for a collator that shows this many: twice that, plus a tenth of it a month.

        What the operator has set stays, or a collator could lift it with a new invite.
        """
        amounts = {
            "first": 2 * identifiers,
            "monthly": max(MIN_MONTHLY, identifiers // 10),
        } | self._chosen()
        with transaction(self._path, write=True) as db:
            db.execute("DELETE FROM allowance")
            db.execute("INSERT INTO allowance VALUES (?, ?, ?, 0)", (*amounts.values(), conditions.now()))

    def change(self, first: int | None, monthly: int | None) -> None:
        given = {name: n for name, n in (("first", first), ("monthly", monthly)) if n is not None}
        if not all(0 <= amount <= MAX_ALLOWED for amount in given.values()):
            raise InputError(f"An allowance must be from 0 to {MAX_ALLOWED:,}.")
        self._state.remember(chosen_allowance=self._chosen() | given)
        with transaction(self._path, write=True) as db:
            db.execute(
                "UPDATE allowance SET first = coalesce(?, first), monthly = coalesce(?, monthly)",
                (first, monthly),
            )

    def balance(self) -> Balance:
        with transaction(self._path) as db:
            return _balance(db)

    def take(self, most: int) -> int:
        """Spend up to `most`. It is on the disk before any point is evaluated, so a crash gives none back."""
        with transaction(self._path, write=True) as db:
            taken = min(most, _balance(db).left)
            db.execute("UPDATE allowance SET spent = spent + ?", (taken,))
        return taken

    def refund(self, unused: int) -> None:
        if unused:
            with transaction(self._path, write=True) as db:
                db.execute("UPDATE allowance SET spent = spent - ?", (unused,))

    def _chosen(self) -> dict[str, int]:
        return self._state.recall("chosen_allowance") or {}


def _balance(db: sqlite3.Connection) -> Balance:
    first, monthly, since, spent = db.execute("SELECT first, monthly, since, spent FROM allowance").fetchone()
    months = 1 + int(max(0, conditions.now() - since) // MONTH)
    return Balance(first, monthly, spent, max(0, first + months * monthly - spent))
