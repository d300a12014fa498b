"""Starts a collator, and stores that have joined it."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shared.conditions import DAY, Conditions
from shared.errors import InputError
from shared.harness.processes import CommandError, Party, finish
from shared.modes import DEFAULT_MIN_MATCHED
from shared.storage.files import scratch_folder, write_private
from shared.storage.state_dir import SETTINGS

if TYPE_CHECKING:
    from shared.harness.tap import Tap

START_SECONDS = 120

File = Path | str


class Pair:
    """A running collator and the stores that have joined it. `pair` makes one."""

    def __init__(
        self,
        directory: Path,
        conditions: Conditions,
        store_seed: int | None,
        min_matched: int,
        *,
        tapped: bool,
    ) -> None:
        self.directory = directory
        self.address = f"127.0.0.1:{free_port()}"
        self.collator = Party("collator", directory / "collator", conditions)
        """Runs `collator` commands: `running.collator("status")`."""
        self.store_agent = Party("store-agent", directory / "store", replace(conditions, seed=store_seed))
        """Runs `store-agent` commands."""
        self.collator_state, self.store_state = self.collator.state, self.store_agent.state
        self.collator_log = directory / "collator.log"
        self.server: subprocess.Popen[str] | None = None
        self._stores = [self.store_agent]
        self._invite = ("invite", "--min-matched", min_matched)
        self._tap_file = directory / "tap.jsonl" if tapped else None

    @property
    def tap(self) -> Tap:
        """The decrypted messages of all stores."""
        from shared.harness.tap import Tap

        if self._tap_file is None:
            raise ValueError("This pair was started with tap=False.")
        return Tap(self._tap_file)

    def train(self, orders: File, *options: object, out: File | None = None) -> Path:
        """Run `store-agent train`, and return the model's path."""
        out = Path(out or self.directory / "model.npz")
        self.store_agent("train", orders, "--out", out, *options)
        return out

    def add_store(self, name: str, *invite_options: object) -> Party:
        """Invite and join one more store, with the pair's `min_matched` and `collator invite`'s options."""
        seed = self.store_agent.conditions.seed
        own = replace(self.store_agent.conditions, seed=None if seed is None else seed + len(self._stores))
        self._stores.append(store := Party("store-agent", self.directory / f"store-{len(self._stores)}", own))
        invite = store.state.with_suffix(".invite")
        self.collator(*self._invite, name, "--out", invite, *invite_options)
        store("join", invite, "--accept-shared-salt")
        return store

    def advance_clock(self, *, days: float) -> None:
        """Move both parties' clocks, also in commands that are running."""
        clock = self.collator.conditions.clock
        if clock is None:
            raise ValueError("This pair was started with clock=False.")
        write_private(clock, str(float(clock.read_text()) + days * DAY).encode())

    def start_collator(self, *, wait: bool = True) -> None:
        """Start the server on the pair's port and, with `wait`, return once it listens."""
        if self.server and self.server.poll() is None:
            raise ValueError("The collator is running. Call stop_collator() or kill_collator() first.")
        with self.collator_log.open("a") as log:
            self.server = self.collator.start("serve", stderr=log, tap=self._tap_file)
        if wait:
            self._await_server()

    def stop_collator(self) -> None:
        """Stop the server cleanly, with SIGTERM."""
        if self.server:
            self.server.terminate()
            self.server.communicate()
        self.server = None

    def kill_collator(self) -> None:
        """SIGKILL the server and every other running `collator` command."""
        self.collator.kill()
        self.stop_collator()

    def kill_stores(self) -> None:
        """SIGKILL every running `store-agent` command."""
        for store in self._stores:
            store.kill()

    def _close(self) -> None:
        for party in (*self._stores, self.collator):
            party.close()
        self.server = None

    def _set_up(
        self,
        logs: Sequence[File],
        settings: Mapping[str, object],
        invite_options: Sequence[object],
        before_join: Callable[[Pair], object],
    ) -> None:
        # In the file, unlike in variables, a misspelt name is refused and the Python API sees the same.
        self.collator_state.mkdir(mode=0o700, exist_ok=True)
        toml = partial(json.dumps, default=str, ensure_ascii=False)
        lines = [f"{name} = {toml(value)}\n" for name, value in settings.items() if value is not None]
        write_private(self.collator_state / SETTINGS, "".join(lines).encode())
        self.collator("init", "--address", self.address)
        self.start_collator(wait=False)
        invite = self.store_state.with_suffix(".invite")
        steps = [self.collator.start(*self._invite, "store", "--out", invite, *invite_options)]
        # Tokens are kept only for hosts that were registered before the ingest.
        if any(str(option).startswith("--link-host") for option in invite_options):
            finish(steps.pop())
        historical = [] if "retention_days" in settings else ["--historical"]
        steps += [self.collator.start("ingest", *logs, *historical)] if logs else []
        for step in steps:
            finish(step)
        before_join(self)
        self._await_server()
        self.store_agent("join", invite, "--accept-shared-salt")

    def _await_server(self) -> None:
        assert self.server
        host, port = self.address.split(":")
        deadline = time.monotonic() + START_SECONDS
        while self.server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((host, int(port))) == 0:
                    return
            time.sleep(0.02)
        self.server.kill()
        status, log = self.server.wait(), self.collator_log.read_text()
        raise CommandError(subprocess.CompletedProcess(self.server.args, status, "", log))


@contextmanager
def pair(
    *,
    logs: Sequence[File] | File = (),
    release: str = "cohort",
    matching: str = "blind",
    min_matched: int = DEFAULT_MIN_MATCHED,
    shared_ids: bool = False,
    invite_options: Sequence[object] = (),
    settings: Mapping[str, object] = {},
    before_join: Callable[[Pair], object] = lambda _: None,
    least_cohort: int = Conditions.least_cohort,
    least_support: int = Conditions.least_support,
    collator_seed: int | None = None,
    store_seed: int | None = None,
    clock: bool = True,
    tap: bool = True,
    directory: File | None = None,
) -> Iterator[Pair]:
    """Start a collator that has ingested `logs`, with one store joined. Everything ends with the block.

    `least_cohort`, `least_support`, the seeds and the clock void the privacy promises, and nothing but
    this function can set them. `settings` are the collator's. `directory` keeps the files afterwards.
    `logs` may be of any age, unless `settings` name a retention. `before_join` can ingest more.
    """
    with ExitStack() as stack:
        folder = Path(directory or stack.enter_context(scratch_folder())).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.glob("collator/*")):
            raise InputError(f"{folder} holds an earlier pair. Give a new directory.")
        if clock_file := folder / "clock" if clock else None:
            clock_file.write_text("0")
        conditions = Conditions(least_cohort, least_support, collator_seed, clock_file)
        running = Pair(folder, conditions, store_seed, min_matched, tapped=tap)
        stack.callback(running._close)
        terms = ["--release", release, "--matching", matching, *(["--shared-ids"] if shared_ids else [])]
        files = [logs] if isinstance(logs, File) else logs
        running._set_up(files, settings, [*terms, *invite_options], before_join)
        yield running


def free_port() -> int:
    """A loopback port that nothing listens on now."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
