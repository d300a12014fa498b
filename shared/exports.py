"""Lets a package name its public API without importing it, so that commands start quickly."""

import pkgutil
from collections.abc import Callable, Mapping


def on_demand(package: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`, given the submodule that defines each name."""

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"{modules[name]}:{name}")

    return find
