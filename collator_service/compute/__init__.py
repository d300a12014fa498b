"""Where heavy work runs: on this machine or, given a scheduler's address, on a Dask cluster."""

from collections.abc import Callable
from importlib.util import find_spec

from collator_service.settings import CollatorSettings
from shared.errors import InputError
from shared.parallel.map import ParallelMap, serial_map
from shared.parallel.worker import StatefulWorker, Worker
from shared.progress import Progress
from shared.runtime.resources import cores

MAX_LOCAL_WORKERS = 16


class Compute:
    """This machine. `Cluster` does the same work on Dask."""

    parallel_map: ParallelMap = staticmethod(serial_map)

    def run[Result](self, work: Callable[..., Result], progress: Progress) -> Result:
        """Call `work(progress=..., parallel_map=...)`."""
        return work(progress=progress, parallel_map=serial_map)

    def workers(self) -> list[StatefulWorker]:
        """Return workers that keep their state between calls, as blind matching needs."""
        return [Worker() for _ in range(min(cores(), MAX_LOCAL_WORKERS))]

    def close(self) -> None:
        """Give up any connection."""


def connect(settings: CollatorSettings) -> Compute:
    """Return the cluster that the settings name, or else this machine."""
    if not settings.dask_scheduler:
        return Compute()
    if not find_spec("distributed"):
        raise InputError(
            "dask_scheduler is set, but Dask is missing. Install Sidelight with its `dask` extra."
        )
    from collator_service.compute.cluster import Cluster

    return Cluster(settings)
