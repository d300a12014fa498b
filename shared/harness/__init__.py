"""A real collator and a real store's agent, as separate processes over mutual TLS on loopback.

    with shared.harness.pair(logs=["visits.csv"]) as running:
        model = running.train("orders.csv")

pytest finds the same thing as the `sidelight_pair` fixture.
"""

from typing import TYPE_CHECKING

from shared.exports import on_demand

if TYPE_CHECKING:
    from shared.harness.pairs import Pair as Pair
    from shared.harness.pairs import pair as pair
    from shared.harness.processes import CommandError as CommandError
    from shared.harness.sample import write_sample as write_sample
else:
    __getattr__ = on_demand(
        __name__,
        {
            "CommandError": "shared.harness.processes",
            "Pair": "shared.harness.pairs",
            "pair": "shared.harness.pairs",
            "write_sample": "shared.harness.sample",
        },
    )
