"""Turns any failure into a fixed code, which is all that a store hears of it."""

from shared.runtime.resources import Shortage, shortage
from shared.wire.codes import Refusal

_SHORTAGES: dict[Shortage | None, Refusal] = {
    Shortage.MEMORY: Refusal.OUT_OF_MEMORY,
    Shortage.DISK: Refusal.DISK_FULL,
    Shortage.FILES: Refusal.BUSY,
}


class RefuseError(Exception):
    """Ends a call or a job with a code that the store may see."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal)
        self.refusal = refusal


def refusal_for(error: BaseException) -> Refusal:
    """Reduce any failure to a fixed code. Its text, which might name a host, goes no further."""
    if isinstance(error, RefuseError):
        return error.refusal
    return _SHORTAGES.get(shortage(error), Refusal.COLLATOR_FAILED)
