"""Holds a real process at a chosen point, so that a test can strike there and not by timing.

Python loads this file into every process that has its folder on PYTHONPATH, workers included. A point is
passed freely unless a file of its name is in the folder $TRAPS. `faults.Traps` is the other end.
"""

import functools
import inspect
import os
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path

POINTS = {  # just after this function returns or, for a generator, after its first item
    "ingest": "collator_service.logs.storage.manifest:add_part",
    "edition": "collator_service.editions.ledger:_insert",
    "matching": "collator_service.partners.blinding:Blinding.blind",
    "upload": "collator_service.inbound:chunks",
    "queued": "collator_service.jobs.queue:Queue.submit",
    "training": "collator_service.pipeline.join:join",
    "result": "collator_service.gate:write_factors",
    "download": "collator_service.gate:factor_chunks",
    "saving": "numpy.lib.format:write_array",
    "backup": "collator_service.operations.backup:_copy",
    "restore": "collator_service.operations.backup:_move",
}


def hold(point):
    armed = Path(os.environ["TRAPS"], point)
    try:
        held = armed.rename(armed.with_suffix(f".{os.getpid()}"))
    except FileNotFoundError:
        return
    while held.exists():
        time.sleep(0.02)


def trapped(point, function):
    def call(*arguments, **options):
        result = function(*arguments, **options)
        hold(point)
        return result

    def generate(*arguments, **options):
        for item in function(*arguments, **options):
            yield item
            hold(point)

    return functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)


class Finder:
    def find_spec(self, name, path, target=None):
        points = {p: at.split(":")[1] for p, at in POINTS.items() if at.startswith(f"{name}:")}
        if not points:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_trap(module):
            execute(module)
            for point, place in points.items():
                *classes, function = place.split(".")
                owner = functools.reduce(getattr, classes, module)
                setattr(owner, function, trapped(point, getattr(owner, function)))

        spec.loader.exec_module = execute_and_trap
        return spec


sys.meta_path.insert(0, Finder())
