"""The collator's side: logs -> editions -> join -> methods -> gate."""

import lazy_loader

try:
    import shared.wire  # noqa: F401
except ModuleNotFoundError:
    raise ImportError(
        "Another package named `shared` hides Sidelight's own, so rename it or take it off `sys.path`."
    ) from None

# `__init__.pyi` lists the API. Each name is imported on first use, so that commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
