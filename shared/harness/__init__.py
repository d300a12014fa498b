"""A real collator and a real store's agent, as separate processes over mutual TLS on loopback.

    with shared.harness.pair(logs=["visits.csv"]) as running:
        model = running.train("orders.csv")

pytest finds the same thing as the `sidelight_pair` fixture.
"""

import lazy_loader

# `__init__.pyi` lists the API. Each name is imported on first use, so that commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
