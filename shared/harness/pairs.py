"""Starts a collator, and stores that have joined it."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from shared.conditions import DAY, Conditions
from shared.files import write_private
from shared.harness.processes import CommandError, Party, finish
from shared.modes import DEFAULT_MIN_MATCHED

if TYPE_CHECKING:
    from shared.harness.tap import Tap

START_SECONDS = 120

File = Path | str


class Pair:
    def __init__(
        self, directory: Path, conditions: Conditions, store_seed: int | None, *, tapped: bool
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
        self._tap_file = directory / "tap.jsonl" if tapped else None

    @property
    def tap(self) -> "Tap":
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
        """Invite and join one more store, with `collator invite`'s options."""
        seed = self.store_agent.conditions.seed
        own = replace(self.store_agent.conditions, seed=None if seed is None else seed + len(self._stores))
        self._stores.append(store := Party("store-agent", self.directory / f"store-{len(self._stores)}", own))
        invite = store.state.with_suffix(".invite")
        self.collator("invite", name, "--out", invite, *invite_options)
        store("join", invite, "--accept-shared-salt")
        return store

    def advance_clock(self, *, days: float) -> None:
        """Move both parties' clocks, also in commands that are running."""
        clock = self.collator.conditions.clock
        if clock is None:
            raise ValueError("This pair was started with clock=False.")
        write_private(clock, str(float(clock.read_text()) + days * DAY).encode())

    def start_collator(self, *, wait: bool = True) -> None:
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

    def _set_up(self, logs: Sequence[File], invite_options: Sequence[object]) -> None:
        self.collator("init", "--address", self.address)
        self.start_collator(wait=False)
        invite = self.store_state.with_suffix(".invite")
        steps = [self.collator.start("invite", "store", "--out", invite, *invite_options)]
        if "--link-host" in invite_options:  # tokens are kept only for hosts registered before the ingest
            finish(steps.pop())
        steps += [self.collator.start("ingest", *logs)] if logs else []
        for step in steps:
            finish(step)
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
        raise CommandError(
            subprocess.CompletedProcess(self.server.args, 1, "", self.collator_log.read_text())
        )


@contextmanager
def pair(
    *,
    logs: Sequence[File] | File = (),
    release: str = "cohort",
    matching: str = "blind",
    min_matched: int = DEFAULT_MIN_MATCHED,
    shared_ids: bool = True,
    invite_options: Sequence[object] = (),
    settings: Mapping[str, object] = {},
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
    """
    with ExitStack() as stack:
        folder = Path(directory or stack.enter_context(TemporaryDirectory(prefix="sidelight-"))).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if clock_file := folder / "clock" if clock else None:
            clock_file.write_text("0")
        running = Pair(
            folder, Conditions(least_cohort, least_support, collator_seed, clock_file), store_seed, tapped=tap
        )
        running.collator.environment |= {
            f"SIDELIGHT_{name.upper()}": json.dumps(value) if isinstance(value, list | tuple) else str(value)
            for name, value in settings.items()
        }
        stack.callback(running.kill_collator)
        stack.callback(running.kill_stores)
        terms = ["--release", release, "--matching", matching, "--min-matched", min_matched]
        running._set_up(
            [logs] if isinstance(logs, File) else logs,
            [*terms, *["--shared-ids"] * shared_ids, *invite_options],
        )
        yield running


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
