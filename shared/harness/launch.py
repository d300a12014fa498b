"""Runs an installed command under the harness's conditions. The first argument is the plan, as JSON.

This is the only caller of `unsafe_override` besides the workers, which inherit its effect.
"""

import json
import sys
from importlib.metadata import distribution
from pathlib import Path

from shared.conditions import Conditions, unsafe_override
from shared.parallel.worker import die_with

if __name__ == "__main__":
    plan = json.loads(sys.argv.pop(1))
    die_with(plan["parent"])
    clock = plan["conditions"].pop("clock")
    unsafe_override(Conditions(clock=clock and Path(clock), **plan["conditions"]))
    if plan["tap"]:
        from shared.harness.tap import record_to

        record_to(Path(plan["tap"]))
    sys.argv[0], __package__ = plan["command"], ""  # or usage lines would say `python -m shared.harness...`
    distribution("sidelight").entry_points[plan["command"]].load()()
