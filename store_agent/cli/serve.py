"""`store-agent serve`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

import store_agent as api
from shared.cli.console import INTERRUPTED, expands_options
from shared.runtime import events
from store_agent.cli.asking import ModelOption
from store_agent.http.options import ServeOptions

commands = typer.Typer()


@commands.command()
@expands_options
def serve(
    model: ModelOption,
    options: ServeOptions,
    token_file: Annotated[
        Path | None, typer.Option(help="Holds the token that callers must send. Or set SIDELIGHT_TOKEN.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The state directory: its erasures hold, and /v1/forget is on."),
    ] = None,
) -> None:
    """Answer over HTTP, and follow the model file as it is replaced."""
    token = token_file.read_text("utf-8-sig", "replace") if token_file else os.environ.get("SIDELIGHT_TOKEN")
    events.log_to_stderr("uvicorn")
    # uvicorn raises the signal again once it has stopped. An abandoned export's thread must not delay that.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    api.serve(model, options, token=token and token.strip(), state=state)
