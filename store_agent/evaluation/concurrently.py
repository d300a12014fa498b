"""Lets the store train its own models while it waits for the collator's."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from shared.progress import Progress, silent

Theirs = TypeVar("Theirs")
Ours = TypeVar("Ours")


def meanwhile(
    theirs: Callable[[], Theirs], ours: Callable[[Progress], Ours], progress: Progress = silent
) -> tuple[Theirs, Ours]:
    """Both results. `ours` is silent until `theirs` is done, and ends at its next step if that fails."""
    report: Progress = silent
    with ThreadPoolExecutor(1) as pool:
        own = pool.submit(ours, lambda stage, done: report(stage, done))
        try:
            waited_for = theirs()
            report = progress
            return waited_for, own.result()
        finally:
            report = _abandon


def _abandon(stage: str, done: float) -> None:
    raise CancelledError
