"""Erases customers from the agent's state and from a model, for good."""

from collections.abc import Sequence
from pathlib import Path

from shared import identity
from shared.errors import InputError
from shared.state import locked
from store_agent.model.erasing import erase_customers
from store_agent.model.file import load_model
from store_agent.partnership.state import AgentState


def forget(
    state: Path, customers: Sequence[str], model: Path | None = None, phone_region: str | None = None
) -> int:
    """Keep `customers` out of every later upload and model. Returns how many `model` held.

    Without `model`, it is the file that `train` last wrote. Only a digest of each ID is kept.
    """
    agent = AgentState(state)
    with locked(agent.lock("model")):
        last = agent.recall("last_model")
        model = model or (Path(last) if last and Path(last).exists() else None)
        before = load_model(model) if model else None
        keys = keys_of(agent, customers, phone_region)
        agent.erase([identity.identifier(key) for key in keys])
        if not (model and before):
            return 0
        after = erase_customers(before, keys)
        erased = len(before.customer_ids) - len(after.customer_ids)
        if erased:
            after.save(model)
        return erased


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
