"""How many identifiers the collator may ask about. Each one could be a guess at a customer's address."""

import math
import sqlite3
from dataclasses import dataclass

from shared.conditions import DAY
from shared.errors import InputError
from shared.storage.clock import Clock
from shared.storage.sqlite import execute, transaction
from store_agent.partnership.state import AgentState

MONTH = 30 * DAY
MONTHLY_PERCENT = 3
MAX_ALLOWED = 10**12


@dataclass(frozen=True)
class Balance:
    """The allowance, and how much of it is used."""

    first: int
    monthly: int
    """Added at the start of every month, the first included."""
    spent: int
    left: int
    provisional: bool
    """True until the first matching. An amount that was not set then follows the number shown at joining."""


class Allowance:
    """The store's allowance. The first matching sets it, and only the store's operator can change it."""

    def __init__(self, state: AgentState) -> None:
        self._state, self._path = state, state.path
        self._now = Clock(state.root).read()

    def start(self, identifiers: int) -> None:
        """Fix the amounts that are not set yet, for a matching that asks about this many."""
        with transaction(self._path, write=True) as db:
            balance = self._balance(db, identifiers)
            db.execute(
                "UPDATE allowance SET first = ?1, monthly = ?2, since = min(coalesce(since, ?3), ?3)",
                (balance.first, balance.monthly, self._now.latest),
            )

    def reset(self) -> None:
        """Start afresh, for another collator."""
        execute(self._path, "UPDATE allowance SET first = NULL, monthly = NULL, since = NULL, spent = 0")

    def change(self, first: int | None, monthly: int | None) -> None:
        """Set either amount, or both."""
        if not all(0 <= (amount or 0) <= MAX_ALLOWED for amount in (first, monthly)):
            raise InputError(f"An allowance must be from 0 to {MAX_ALLOWED:,}.")
        update = "UPDATE allowance SET first = coalesce(?, first), monthly = coalesce(?, monthly)"
        execute(self._path, update, first, monthly)

    def balance(self) -> Balance:
        """Read today's balance."""
        with transaction(self._path) as db:
            return self._balance(db, self._state.recall("identifiers_at_join") or 0)

    def spend(self, count: int) -> bool:
        """Spend `count` if that much is left. Call it before an answer leaves, so a crash gives none back."""
        with transaction(self._path, write=True) as db:
            if affordable := count <= self._balance(db, 0).left:
                db.execute("UPDATE allowance SET spent = spent + ?", (count,))
        return affordable

    def _balance(self, db: sqlite3.Connection, identifiers: int) -> Balance:
        first, monthly, since, spent = db.execute("SELECT * FROM allowance").fetchone()
        first = identifiers if first is None else first
        monthly = math.ceil(first * MONTHLY_PERCENT / 100) if monthly is None else monthly
        months = 1 if since is None else 1 + int(max(0, self._now.earliest - since) // MONTH)
        return Balance(first, monthly, spent, max(0, first + months * monthly - spent), since is None)
