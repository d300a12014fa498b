"""`collator init`, `serve`, `health`, `backup` and `restore`."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

import collator_service as api
from shared.cli.console import StateOption, say
from shared.runtime import events

commands = typer.Typer()


@commands.command()
def init(
    state: StateOption,
    address: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where stores will reach this collator.")],
) -> None:
    """Make a new collator, with its own certificate authority."""
    collator = api.Collator.init(state, address)
    print(f"Made a collator for {collator.settings.address} in {state}. Next: ingest, invite, serve.")


@commands.command()
def serve(state: StateOption) -> None:
    """Serve the partners over mutual TLS, until SIGTERM or Ctrl-C."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    events.log_to_stderr()
    with api.Collator(state).serving():
        while not stop.wait(0.5):  # a signal that lands on another thread does not end a bare wait
            pass


@commands.command()
def health(state: StateOption) -> None:
    """Exit with 0 if this collator's server answers and can run jobs."""
    api.Collator(state).check_health()
    print("serving")


@commands.command()
def backup(
    state: StateOption, out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the backup.")]
) -> None:
    """Write the whole state to one file, while the server runs."""
    api.Collator(state).backup(out)
    print(f"Wrote {out}. It holds the logs and the authority's key: guard it like the state itself.")


@commands.command()
def restore(state: StateOption, backup: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Go back to a backup's logs, keeping later draws, erasures and partners where they survive."""
    result = api.Collator.restore(state, backup)
    print(f"Restored {state}.")
    if result.kept_draws:
        print("Draws and erasures made since the backup were kept.")
    else:
        say(
            "The draws made since the backup are lost, so a new edition is counted. Erasures since then may "
            "be lost too: run `collator forget` for them again before `collator serve`."
        )
    if not result.kept_partners:
        say("The partners are as of the backup. Repeat any `collator revoke` or `invite` since then.")
