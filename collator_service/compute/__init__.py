"""Where heavy work runs: on this machine or, given a scheduler's address, on a Dask cluster."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Protocol, TypeVar

from collator_service.settings import CollatorSettings
from shared.errors import InputError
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

    def lanes(self) -> list[Lane]: ...

    def close(self) -> None: ...


class ThisMachine:
    spread = staticmethod(here)

    def run(self, work: Callable[..., Result], progress: Progress) -> Result:
        return work(progress=progress, spread=here)

    def lanes(self) -> list[Lane]:
        return [Worker() for _ in range(min(cores(), MAX_LOCAL_LANES))]

    def close(self) -> None:
        pass


def connect(settings: CollatorSettings) -> Compute:
    if not settings.dask_scheduler:
        return ThisMachine()
    if not find_spec("distributed"):
        raise InputError(
            "dask_scheduler is set, but Dask is missing. Install Sidelight with its `dask` extra."
        )
    from collator_service.compute.cluster import Cluster

    return Cluster(settings)
