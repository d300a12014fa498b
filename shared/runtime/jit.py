"""Compiles functions with Numba, and keeps the machine code on disk where that is possible."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


def cached_njit[Function: Callable[..., Any]](
    signature: Any = None, **options: Any
) -> Callable[[Function], Function]:
    """`numba.njit(signature, cache=True, **options)`, except that no fault of the cache is an error."""

    def decorate(function: Function) -> Function:
        dispatcher: Any = njit(**options)(function)
        with suppress(RuntimeError, OSError):  # neither the package's folder nor the user's can be written
            dispatcher._cache = _DisposableCache(function)
        if signature is not None:
            dispatcher.compile(signature)
            dispatcher.disable_compile()
        compiled: Function = dispatcher
        return compiled

    return decorate


class _DisposableCache(FunctionCache):  # type: ignore[misc]
    """Numba does not sync its files, so a power cut can leave them short. It would then fail for good."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be flushed
            super().save_overload(*entry)
