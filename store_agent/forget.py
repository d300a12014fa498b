"""Erases customers from the agent's state and from its models, for good."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from shared import identity
from shared.errors import InputError, StateError
from shared.runtime.resources import shortage
from shared.storage.files import clear_drafts, clear_temporary_drafts, locked
from shared.storage.state_dir import STAMP
from store_agent.model.erasing import erase_customers
from store_agent.model.file import load_model
from store_agent.partnership.state import AgentState
from store_agent.publishing import ModelFile, noted_models


def forget(
    state: Path | str | None,
    customers: Sequence[str],
    model: Path | str | None = None,
    phone_region: str | None = None,
    *,
    gone: Sequence[Path | str] = (),
    on_change: Callable[[Path], object] = lambda path: None,
) -> int:
    """Keep `customers` out of every later upload and model. Only a digest of each ID is kept.

    They go from `model`, from every file that was written with `state`, and from the earlier models of
    each. `gone` takes files that no longer exist off the state's list. `on_change` is called with each file
    that changed. Returns how many of the customers were in any file, or raises StateError, after doing all
    that it can, if a file may still hold one of them.
    """
    agent = AgentState(Path(state)) if state else None
    if not agent:
        if not model:
            raise InputError("Give --state, or --model if the store has no state directory.")
        phone_region = phone_region or load_model(model, mapped=True).phone_region.item() or None
    people = _known_keys(agent, customers, phone_region)
    keys = [key for person in people for key in person]
    named = [Path(model).resolve()] if model else []
    lost = [Path(path).resolve() for path in gone]
    found: set[str] = set()
    own: list[Path] = []
    faults: list[str] = []
    with locked(agent.lock("model")) if agent else nullcontext():
        if agent:
            agent.erase([identity.identifier(key) for key in keys])
            own, foreign = _locate(agent, lost)
            faults += [
                f"{path} was left alone: it belongs to {origin}, of which this state is a copy. "
                f"Run `forget` there too, or add `--gone {path}` to take it off this copy's list."
                for path, origin in foreign.items()
                if path not in named
                and any(_may_hold(file, keys) for file in (path, *ModelFile(path).earlier()))
            ]
        for path in dict.fromkeys([*named, *own]):
            try:
                for changed, held in _erase_from(ModelFile(path), keys):
                    on_change(changed)
                    found.update(held)
            except (StateError, OSError) as error:  # one bad file must not keep them in the others
                lacking = shortage(error)
                faults.append(f"{path} could not be changed. {lacking.value if lacking else error}")
            if not path.exists():
                advice = f" Name any copy with --model. If nothing is left there, add `--gone {path}`."
                faults.append(f"{path} was not found.{advice if path in own else ''}")
    clear_temporary_drafts()  # a killed command's copy of the orders
    if faults:
        raise StateError(
            "\n".join(["The erasure is recorded, but a file may still hold a customer.", *faults])
        )
    return len({person[0] for person in people if found.intersection(person)})


def keys_of(agent: AgentState, customers: Sequence[str], phone_region: str | None) -> list[str]:
    """Normalise typed IDs as the last `train` normalised the orders."""
    return [person[0] for person in _known_keys(agent, customers, phone_region)]


def _known_keys(agent: AgentState | None, customers: Sequence[str], region: str | None) -> list[list[str]]:
    region = region or (agent.recall("phone_region") if agent else None)
    identity.check_region(region)
    typed = [customers] if isinstance(customers, str) else customers
    people = [identity.known_keys(raw, region) for raw in typed]
    if [] in people:
        raise InputError(
            f"ID number {people.index([]) + 1} is empty or stands for a guest, so it names nobody."
        )
    return people


def _locate(agent: AgentState, gone: list[Path]) -> tuple[list[Path], dict[Path, Path]]:
    """Return this state's model files, and those of a state that it was copied from, with that state.

    A file that was copied or moved along with the state lies in the same place relative to it. A missing
    file stays on the list until it is said to be `gone`, since its disk may only be unmounted.
    """
    root = agent.root.resolve()
    origins: dict[Path, Path] = {}
    for name, noted in noted_models(agent).items():
        path = Path(name)
        nearby = (folder / root.name for folder in path.parents if (folder / root.name / STAMP).exists())
        origin = Path(noted) if noted else next(nearby, root)
        is_copy = (origin / STAMP).exists() and not origin.samefile(root)
        if (moved := (root / os.path.relpath(path, origin)).resolve()).exists():
            origins[moved] = root
            if not path.exists():
                continue
        left = [place for place in (path, *ModelFile(path).earlier()) if place.exists()]
        if path in gone and left and not is_copy:
            raise InputError(f"{left[0]} is still there. Delete it and any folder of earlier models first.")
        if path not in gone:
            origins.setdefault(path, origin if is_copy else root)
    agent.remember(models={str(path): str(origin) for path, origin in origins.items()})
    foreign = {path: origin for path, origin in origins.items() if origin != root}
    return [path for path in origins if path not in foreign], foreign


def _erase_from(file: ModelFile, keys: list[str]) -> Iterator[tuple[Path, list[str]]]:
    """Yield each file that was changed, with the customers whom it held."""
    if not (file.path.exists() or file.history.exists()):
        return
    clear_drafts(file.path.parent)
    with file.changing():
        file.block(map(identity.identifier, keys))
        for path in [*file.earlier(), *filter(Path.exists, [file.path])]:
            try:
                model = load_model(path)
            except StateError as error:
                if path == file.path or shortage(error):
                    raise
                path.unlink()  # an earlier model that cannot be read is of no use to `rollback`
                yield path, []
                continue
            if held := [key for key in keys if model.find_customer(key) is not None]:
                erase_customers(model, held).save(path)
                yield path, held


def _may_hold(path: Path, keys: list[str]) -> bool:
    try:
        model = load_model(path, mapped=True)
    except StateError, OSError:
        return True
    return any(model.find_customer(key) is not None for key in keys)
