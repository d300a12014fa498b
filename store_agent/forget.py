"""Erases customers from the agent's state and from its models, for good."""

from collections.abc import Sequence
from pathlib import Path

from shared import identity
from shared.errors import InputError, StateError
from shared.storage.files import clear_drafts, clear_temporary_drafts
from shared.storage.state_dir import locked
from store_agent.model.erasing import erase_customers
from store_agent.model.file import load_model
from store_agent.partnership.state import AgentState


def forget(
    state: Path, customers: Sequence[str], model: Path | None = None, phone_region: str | None = None
) -> int:
    """Keep `customers` out of every later upload and model. Only a digest of each ID is kept.

    They go from `model` and from every file that `train` has written. Returns how many were in any of them.
    """
    agent = AgentState(state)
    with locked(agent.lock("model")):
        keys = keys_of(agent, customers, phone_region)
        agent.erase([identity.identifier(key) for key in keys])
        found: set[str] = set()
        faults: list[Exception] = []
        for path in dict.fromkeys([*([model.resolve()] if model else []), *agent.models()]):
            try:
                found.update(_erase_from(path, keys))
            except (StateError, OSError) as error:  # one bad file must not keep them in the others
                faults.append(error)
        clear_temporary_drafts()  # a killed command's copy of the orders
        if faults:
            raise faults[0]
        return len(found)


def _erase_from(path: Path, keys: list[str]) -> list[str]:
    clear_drafts(path.parent)
    model = load_model(path)
    if held := [key for key in keys if model.find_customer(key) is not None]:
        erase_customers(model, held).save(path)
    return held


def keys_of(agent: AgentState, customers: Sequence[str], phone_region: str | None) -> list[str]:
    """Typed IDs, normalised as the last `train` normalised the orders."""
    region = phone_region or agent.recall("phone_region")
    identity.check_region(region)
    keys = [
        identity.normalize(raw, region) for raw in ([customers] if isinstance(customers, str) else customers)
    ]
    if None in keys:
        raise InputError(
            f"ID number {keys.index(None) + 1} is empty or stands for a guest, so it names nobody."
        )
    return [key for key in keys if key]
