"""One-class matrix factorisation. docs/solver.md describes the loss, the engines and the method."""

import lazy_loader

# `__init__.pyi` lists the API. Importing `options` must not load Numba, or `--help` would be slow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
