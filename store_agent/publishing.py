"""The live model file, and the folder beside it that holds earlier models and the list of erased customers.

Every command that changes a live model does so here, so that none can bring an erased customer back.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shared.errors import StateError
from shared.identity import Identifier, identifier
from shared.progress import Progress, silent
from shared.storage.files import check_writable, clear_drafts, locked, write_private
from store_agent.model.checking import find_fault
from store_agent.model.contents import Model
from store_agent.model.erasing import erase_customers
from store_agent.model.file import load_model
from store_agent.partnership.state import AgentState

KEPT_MODELS = 3
"""For each command that replaces models, so that frequent updates do not push out earlier trainings."""


class ModelFile:
    """A model file at `path`. With a `state`, the customers who were erased there count too."""

    def __init__(self, path: Path | str, state: AgentState | Path | str | None = None) -> None:
        self.path = Path(path).resolve()
        self.history = self.path.with_name(f"{self.path.name}.history")
        self.state = AgentState(Path(state)) if isinstance(state, Path | str) else state
        self._erased = self.history / "erased"

    @contextmanager
    def reserved_for(self, command: str, progress: Progress = silent) -> Iterator[None]:
        """Make `train` and `update` take turns, or a training would overwrite an update made while it ran.

        This can last for hours, so `forget` and `rollback` do not wait for it. Enter it before `changing`.
        """
        with ExitStack() as lock:
            if self.path.is_file():  # or there is nothing to update
                check_writable(self.path)
                self.history.mkdir(mode=0o700, exist_ok=True)
                holder = f"`store-agent {command}`"
                lock.enter_context(locked(self.history / "reserved", holder=holder, progress=progress))
            yield

    @contextmanager
    def changing(self, progress: Progress = silent) -> Iterator[None]:
        """Wait for other writers, and keep them out. Every method that writes needs this."""
        with ExitStack() as locks:
            if self.state:
                locks.enter_context(locked(self.state.lock("model"), progress=progress))
            self.history.mkdir(mode=0o700, exist_ok=True)
            locks.enter_context(locked(self.history / "lock", progress=progress))
            clear_drafts(self.history)
            for earlier in self.earlier():
                if self.path.exists() and earlier.samefile(self.path):  # kept by a run that then failed
                    earlier.unlink()
            if self.state:  # a later command may be given only the state, or only the file
                self.state.erase(list(self._erased_here() - self.state.erased()))
                self.block(self.state.erased())
            yield

    def publish(self, model: Model) -> Model:
        """Replace the file with `model`, less the erased customers, and return what was written."""
        model = self.without_erased(model)
        if fault := find_fault(model):
            raise StateError(f"The new model is not valid, so {self.path} stays as it was: {fault}.")
        if self.state:  # so that `forget` reaches this file
            noted = noted_models(self.state) | {str(self.path): str(self.state.root.resolve())}
            self.state.remember(models=noted)
        model.save(self.path)
        return model

    def keep(self, live: Model, command: str) -> None:
        """Keep `live`, the model now in the file, for a `rollback` of the command that will replace it."""
        kept = self.earlier()
        number = 1 + int(kept[0].name.partition("-")[0]) if kept else 1
        target = self.history / f"{number:09}-before-{command}.npz"
        if (clean := self.without_erased(live)) is live:  # unless someone has copied an old file back
            with suppress(OSError):  # some network and container file systems have no hard links
                os.link(self.path, target)
        if not target.exists():
            clean.save(target)
        for old in [path for path in self.earlier() if path.stem.endswith(command)][KEPT_MODELS:]:
            old.unlink()

    def earlier(self) -> list[Path]:
        """The kept models, newest first."""
        return sorted(self.history.glob(f"{'[0-9]' * 9}-before-*.npz"), reverse=True)

    def block(self, digests: Iterable[Identifier]) -> None:
        """Keep these customers out of every model that is later written to this file, or served from it."""
        known = self._erased_here()
        if new := set(digests) - known:
            lines = "".join(f"{digest.hex()}\n" for digest in sorted(known | new))
            write_private(self._erased, lines.encode())

    def erased(self) -> Callable[[str], bool] | None:
        """A test of whether a normalised ID has been erased, or None if nobody has been."""
        digests = self._erased_here() | (self.state.erased() if self.state else set())
        return (lambda key: identifier(key) in digests) if digests else None

    def without_erased(self, model: Model) -> Model:
        """The same model if it holds no erased customer, and otherwise a copy without them."""
        is_erased = self.erased()
        held = list(filter(is_erased, model.customer_keys.tolist())) if is_erased else []
        return erase_customers(model, held) if held else model

    def _erased_here(self) -> set[Identifier]:
        try:
            return {Identifier(bytes.fromhex(line)) for line in self._erased.read_text().split()}
        except FileNotFoundError:
            return set()
        except ValueError:
            raise StateError(
                f"{self._erased} is damaged. Restore it, or delete it and repeat every `store-agent forget`."
            ) from None


def rewrite(path: Path | str, change: Callable[[Model], Model]) -> Model:
    """Apply `change` to a live model while no other command writes it, and return the result."""
    file = ModelFile(path)
    load_model(path, mapped=True)  # a mistyped path must not get a history folder
    with file.changing():
        return file.publish(change(load_model(file.path)))


def noted_models(state: AgentState) -> dict[str, str | None]:
    """Each file that was written with this state, and where the state was then, if that is known."""
    noted = state.recall("models") or {}
    return dict.fromkeys(noted) if isinstance(noted, list) else dict(noted)
