"""The only failure that a store hears of."""

import errno

from shared.wire.codes import Refusal


class RefuseError(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal)
        self.refusal = refusal


def refusal_for(error: BaseException) -> Refusal:
    """Reduce any failure to a fixed code. Its text, which might name a host, is never read."""
    if isinstance(error, RefuseError):
        return error.refusal
    if isinstance(error, MemoryError):
        return Refusal.OUT_OF_MEMORY
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Refusal.DISK_FULL
    return Refusal.COLLATOR_FAILED
