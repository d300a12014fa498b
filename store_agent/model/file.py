"""Opening `model.npz`."""

from dataclasses import fields
from pathlib import Path

from store_agent.model.archive import damaged, read_arrays
from store_agent.model.checking import find_fault
from store_agent.model.contents import Model


def load_model(path: Path | str, *, mapped: bool = False) -> Model:
    """Read and check the whole file. Raises `StateError` if it is missing, damaged or too new.

    `mapped` uses the file in place, which is quicker for one question. It is not for a long-lived
    process: that would crash if someone wrote over the file instead of replacing it.
    """
    model = Model(**read_arrays(Path(path), (array.name for array in fields(Model)), mapped=mapped))
    if fault := find_fault(model):
        raise damaged(Path(path), fault)
    return model


def count_customers(path: Path | str) -> int:
    """The number of customers in a model file, without reading its factors or IDs."""
    return max(read_arrays(Path(path), ["purchase_starts"], mapped=True)["purchase_starts"].size - 1, 0)
