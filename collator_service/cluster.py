"""Where heavy work runs: on this machine or, given a scheduler's address, on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from collator_service.settings import CollatorSettings
from shared.progress import Progress
from shared.spread import Spread, cores, here
from shared.worker import Lane, Worker

Result = TypeVar("Result")

MAX_LOCAL_LANES = 16


class Compute(Protocol):
    @property
    def spread(self) -> Spread: ...

    def run(self, work: Callable[..., Result], progress: Progress) -> Result:
        """Call `work(progress=..., spread=...)`."""


class ThisMachine:
    spread = staticmethod(here)

    def run(self, work: Callable[..., Result], progress: Progress) -> Result:
        return work(progress=progress, spread=here)


@contextmanager
def connected(settings: CollatorSettings) -> Iterator[Compute]:
    yield ThisMachine()


def start_lanes(settings: CollatorSettings) -> list[Lane]:
    return [Worker() for _ in range(min(cores(), MAX_LOCAL_LANES))]
