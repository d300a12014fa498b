"""The cores and memory that this process may use, and how to tell that a resource has run out."""

import ctypes
import errno
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from pathlib import Path

from shared.errors import SidelightError

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def cores() -> int:
    """The number of cores, within this process's affinity and its container's or service's quota."""
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([os.process_cpu_count() or 1, *(math.ceil(quota / period) for quota, period in quotas)])


@cache
def memory() -> int:
    """The bytes of memory, within the limit of this process's container or service."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([installed, *(limit for (limit,) in limits)])


def return_free_memory() -> None:
    """Give back what glibc keeps after a large step. Reading a big export leaves as much as it holds."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for each control group above this process that sets them.

    Version 2 of control groups has the controller "" and writes no limit as "max". Version 1 writes -1.
    """
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (_CGROUPS / controller / name for name in (group, *group.parents)):
                with suppress(OSError, ValueError):
                    numbers = [int(word) for name in files for word in (folder / name).read_text().split()]
                    if numbers[0] > 0:
                        yield numbers


class Shortage(Enum):
    """A resource that has run out. The value is the message for the operator."""

    DISK = "No space is left on the disk. Free some, and try again."
    MEMORY = "There is not enough memory. Free some or raise the limit on it, and try again."
    FILES = "Too many files are open. Raise the limit (`ulimit -n`, or LimitNOFILE), and try again."


# DuckDB, Arrow, the dynamic loader and `threading` give the cause only as text.
_SIGNS = {
    Shortage.DISK: (
        *map(os.strerror, (errno.ENOSPC, errno.EDQUOT)),
        "Could not write",
        "Could not fsync",
        "max_temp_directory_size",
    ),
    Shortage.FILES: (os.strerror(errno.EMFILE),),
    Shortage.MEMORY: (
        os.strerror(errno.ENOMEM),
        "Out of Memory Error",
        "bad_alloc",
        "failed to map segment",
        "cannot map zero-fill pages",
        "can't start new thread",
        "Failed to launch worker thread",
    ),
}


def shortage(error: BaseException | None) -> Shortage | None:
    """What ran out, if that caused `error` or an error that it replaced, even with `from None`."""
    if error is None:
        return None
    if isinstance(error, MemoryError):
        return Shortage.MEMORY
    if not isinstance(error, SidelightError | LookupError | ValueError):  # their text may be a user's
        text = getattr(error, "strerror", None) or str(error)
        for kind, signs in _SIGNS.items():
            if any(sign in text for sign in signs):
                return kind
    return shortage(error.__cause__ or error.__context__)
