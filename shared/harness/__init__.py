"""A real collator and a real store's agent, as separate processes over mutual TLS on loopback.

    with shared.harness.pair(logs=["visits.csv"]) as running:
        model = running.train("orders.csv")

pytest finds the same thing as the `sidelight_pair` fixture.
"""

from shared.harness.pairs import Pair, pair
from shared.harness.processes import CommandError
from shared.harness.sample import write_sample

__all__ = ["CommandError", "Pair", "pair", "write_sample"]
