"""Where heavy work runs: on this machine or, given a scheduler's address, on a Dask cluster."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Protocol, TypeVar

from collator_service.settings import CollatorSettings
from shared.errors import InputError
from shared.parallel.map import ParallelMap, serial_map
from shared.parallel.worker import StatefulWorker, Worker
from shared.progress import Progress
from shared.resources import cores

Result = TypeVar("Result")

MAX_LOCAL_LANES = 16


class Compute(Protocol):
    @property
    def parallel_map(self) -> ParallelMap: ...

    def run(self, work: Callable[..., Result], progress: Progress) -> Result:
        """Call `work(progress=..., parallel_map=...)`."""

    def lanes(self) -> list[StatefulWorker]: ...

    def close(self) -> None: ...


class ThisMachine:
    parallel_map = staticmethod(serial_map)

    def run(self, work: Callable[..., Result], progress: Progress) -> Result:
        return work(progress=progress, parallel_map=serial_map)

    def lanes(self) -> list[StatefulWorker]:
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
