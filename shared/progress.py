"""The callback through which slow work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of a stage and the fraction of that stage that is done."""


def silent(stage: str, done: float) -> None:
    """The `Progress` that shows nothing."""
