"""Hands out heavy work, so that the same code runs on one machine or on a cluster."""

from collections.abc import Callable, Iterable
from typing import Protocol


class ParallelMap(Protocol):
    """Applies `work` to each part and yields the results in order.

    `work` and the parts are picklable, and a part may run twice if its worker dies.
    """

    def __call__[Part, Result](
        self, work: Callable[[Part], Result], parts: Iterable[Part], /
    ) -> Iterable[Result]: ...


def serial_map[Part, Result](work: Callable[[Part], Result], parts: Iterable[Part], /) -> Iterable[Result]:
    """The `ParallelMap` that runs each part in turn, in this process."""
    return map(work, parts)
