"""What the three commands have in common: flags, progress, results and exit status.

Command modules import their work inside each command, so that `--help` loads no numerical library.
"""

import dataclasses
import functools
import json
import os
import signal
import sqlite3
import sys
import threading
import time
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from shared.errors import InputError, SidelightError
from shared.progress import Progress
from shared.runtime.resources import Shortage, cores, shortage

INTERRUPTED = 128 + signal.SIGINT
"""The exit status after Ctrl-C."""
SECONDS_TO_UNWIND = 1.5

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
IdArguments = Annotated[
    list[str], typer.Argument(metavar="ID...", help="Or - to read one a line from stdin.")
]
PhoneRegionOption = Annotated[
    str | None, typer.Option(help="The country of phones without a + code, such as GB.")
]
StateOption = Annotated[
    Path, typer.Option("--state", envvar="SIDELIGHT_STATE", metavar="DIR", help="The state directory.")
]
OptionalState = Annotated[
    Path | None,
    typer.Option("--state", envvar="SIDELIGHT_STATE", metavar="DIR", help="The state directory, if any."),
]


def application(description: str) -> typer.Typer:
    """Make a command whose help and errors are plain text."""
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def run(app: typer.Typer) -> None:
    """Run a command. A foreseen failure is one sentence; `SIDELIGHT_TRACEBACK=1` shows its traceback."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own log lines would bury the one sentence
    os.environ.setdefault("OMP_NUM_THREADS", str(cores()))  # BLAS and Arrow would count the host's cores
    interrupted = threading.Event()
    try:
        _answer_ctrl_c(interrupted)
        app()
    except (Exception, KeyboardInterrupt) as error:
        if interrupted.is_set():  # libraries wrap the interruption in errors of their own
            sys.exit(INTERRUPTED)
        if os.environ.get("SIDELIGHT_TRACEBACK") or not (message := _explained(error)):
            raise
        say(f"Error: {message}")
        sys.exit(1)


def _answer_ctrl_c(interrupted: threading.Event) -> None:
    """Let Ctrl-C unwind the command, and end the process if native code or a frozen peer holds that up.

    Every command is safe to kill. A server that installs its own handler is left to stop in its own way.
    """
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        return

    def interrupt(*_: object) -> None:
        interrupted.set()
        sys.unraisablehook = lambda _: None  # a callback from native code would print a traceback
        raise KeyboardInterrupt

    def watch() -> None:
        while os.read(signals, 1)[0] != signal.SIGINT or signal.getsignal(signal.SIGINT) != interrupt:
            pass
        time.sleep(SECONDS_TO_UNWIND)
        os._exit(INTERRUPTED)

    # Python runs a handler only between bytecodes of the main thread, but writes to this pipe at once.
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGINT, interrupt)
    threading.Thread(target=watch, daemon=True).start()


def _explained(error: BaseException) -> str | None:
    """The sentence for a foreseen failure. A shortage comes first: it makes sound files look damaged."""
    lacking = shortage(error)
    if isinstance(error, OSError) and error.strerror and lacking in (None, Shortage.DISK):
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    if lacking:
        return lacking.value
    if isinstance(error, sqlite3.DatabaseError):
        return f"The state directory cannot be used: {error}."
    return str(error) if isinstance(error, SidelightError | OSError) else None


def say(message: str) -> None:
    """Tell the operator something that is not the command's result."""
    print(message, file=sys.stderr, flush=True)


def print_json(result: object) -> None:
    """Print a dataclass, or anything that JSON can hold, as one line."""
    is_record = dataclasses.is_dataclass(result) and not isinstance(result, type)
    print(json.dumps(dataclasses.asdict(result) if is_record else result))  # type: ignore[call-overload]


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Progress on standard error: a bar with the time left on a terminal, a line per stage elsewhere."""
    if not sys.stderr.isatty():
        announce = functools.lru_cache(maxsize=1)(lambda stage: say(f"{stage} ..."))
        yield lambda stage, done: announce(stage)
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True) as bars:

        @functools.lru_cache(maxsize=1)
        def bar(stage: str) -> Any:
            for finished in bars.task_ids:
                bars.remove_task(finished)
            return bars.add_task(stage, total=1)

        yield lambda stage, done: bars.update(bar(stage), completed=done)


def expands_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one flag for each field of each parameter that is a dataclass of `option` fields."""
    groups: dict[str, Any] = {}
    parameters: list[Parameter] = []
    for parameter in signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters.extend(_flags(parameter.annotation))
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        for name, group in groups.items():
            given = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            fields = {k: tuple(v) if isinstance(v, list) else v for k, v in given.items() if v is not None}
            try:
                values[name] = group(**fields)
            except InputError as error:  # a flag out of its range is a usage error
                raise typer.BadParameter(str(error)) from None
        command(**values)

    expanded.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def _flags(group: Any) -> Iterator[Parameter]:
    for field in dataclasses.fields(group):
        kind: Any = field.type
        default, flag = field.default, f"--{field.metadata['name'] or field.name}".replace("_", "-")
        if default is True:
            flag += f"/--no-{flag[2:]}"
        for choice in (kind, *typing.get_args(kind)):
            if typing.get_origin(choice) is tuple:  # a flag that may be repeated
                kind, default = list[typing.get_args(choice)[0]] | None, None  # type: ignore[misc]
        annotation = Annotated[kind, typer.Option(flag, help=field.metadata["help"])]
        yield Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
