"""Threads that share out a kernel's rows, and the memory layout that kernels expect."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from shared.arrays import Factors, Floats, Integers

LANES = 16
"""Floats in a vector, and in a cache line. The width of a row is a multiple of this."""
ROW_COST = 16
"""A row takes about as long as this many cells."""
MIN_PART, MAX_PARTS = 30_000, 128

_BLAS_LOCK = threading.Lock()


class KernelRunner(Protocol):
    """Runs `kernel(next_part, cuts, work, *arguments)` on each thread, and waits for all of them."""

    def __call__(self, kernel: Callable[..., None], cuts: Integers, /, *arguments: Any) -> None: ...


@contextmanager
def kernel_threads(threads: int, work_shape: tuple[int, int]) -> Iterator[KernelRunner]:
    """Start threads that each have their own `work` matrix, and take parts from the counter `next_part`."""
    works = [aligned(*work_shape) for _ in range(min(threads, MAX_PARTS))]

    def run(kernel: Callable[..., None], cuts: Integers, /, *arguments: Any) -> None:
        next_part, parts = np.zeros(1, np.int64), len(cuts) - 1
        calls = [partial(kernel, next_part, cuts, work, *arguments) for work in works[: max(parts, 1)]]
        # A thread inside a kernel cannot answer Ctrl-C, so the caller joins in only if the job is short.
        own = calls.pop() if parts <= MAX_PARTS // 2 else None
        try:
            others = [pool.submit(call) for call in calls]
            if own:
                own()
            for other in others:
                other.result()
        finally:
            next_part[0] = parts  # after an interruption, each thread stops at the end of its part

    with one_blas_thread(), ThreadPoolExecutor(len(works)) as pool:
        yield run


def one_blas_thread() -> AbstractContextManager[object]:
    """Hold the whole process's BLAS to one thread.

    Its threads would spin on our cores after each small product, and their number changes rounding. A
    limit that is in force already is left to its owner: a fit that overlaps another would
    otherwise "restore" that limit for good.
    """
    blas = _blas()
    with _BLAS_LOCK:
        is_limited = all(pool["num_threads"] == 1 for pool in blas.info())
        return nullcontext() if is_limited else blas.limit(limits=1)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def partition(counts: Integers) -> Integers:
    """Find where to cut rows with these numbers of cells into parts of equal cost.

    The cuts do not depend on the number of threads, so neither does the order of any sum.
    """
    costs = np.concatenate([[0], np.cumsum(counts + ROW_COST, dtype=np.int64)])
    parts = np.clip(costs[-1] // MIN_PART, 1, MAX_PARTS)
    return np.unique(np.searchsorted(costs, np.arange(parts + 1) * costs[-1] // parts))


def width_for(columns: int) -> int:
    """Round a number of columns up to whole vectors."""
    return -(-columns // LANES) * LANES


def aligned(rows: int, width: int) -> Factors:
    """Zeros in which every row starts a cache line."""
    memory = np.zeros(rows * width + LANES, np.float32)
    skip = -memory.ctypes.data // memory.itemsize % LANES
    return memory[skip : skip + rows * width].reshape(rows, width)


def padded(values: Floats, rows: int, width: int) -> Factors:
    """`values` in the corner of aligned zeros."""
    out = aligned(rows, width)
    out[: values.shape[0], : values.shape[1]] = values
    return out
