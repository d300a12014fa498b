"""The `sidelight-demo` command: both parties on this machine, from files to a model and a report."""

import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from shared.cli import console
from shared.conditions import Conditions
from shared.harness.pairs import pair
from shared.harness.processes import CommandError, Party, finish
from shared.harness.sample import write_sample
from shared.modes import DEFAULT_MIN_MATCHED, Matching, Release
from shared.recipe.options import Method
from shared.storage.files import check_writable, scratch_folder

GENERATED = "The data is generated, so this shows how Sidelight works and not how accurate it is."
ADVICE = {
    "ingest": 'The demo gives that command the --logs, and any --ingest-options "...".',
    "train": 'The demo gives that command the --orders, and any --train-options "...". With few people, '
    f"lower --min-matched; with under {Conditions.least_cohort} in the logs, also give --release exact.",
}
"""A command's own message names flags that the demo does not have."""

app = console.application("")


@app.command(no_args_is_help=False)
def demo(
    orders: Annotated[list[Path] | None, typer.Option(metavar="FILE...", help="The store's orders.")] = None,
    logs: Annotated[list[Path] | None, typer.Option(metavar="FILE...", help="The collator's logs.")] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Its model.npz, report.html and report.json are replaced.")
    ] = Path("out"),
    release: Annotated[
        Release, typer.Option(help="What training sees of a person: a cohort, or their own browsing.")
    ] = Release.COHORT,
    matching: Annotated[
        Matching, typer.Option(help="Who can hash an ID: the store alone, or both parties.")
    ] = Matching.BLIND,
    method: Annotated[
        Method, typer.Option(help="Add browsing as columns, or as imputed purchases.")
    ] = Method.EXPAND,
    min_matched: Annotated[
        int, typer.Option(min=1, help="Refuse a job with fewer matched people.")
    ] = DEFAULT_MIN_MATCHED,
    ingest_options: Annotated[
        str, typer.Option(metavar='"..."', help='For `collator ingest`, such as "--url-column page".')
    ] = "",
    train_options: Annotated[
        str,
        typer.Option(
            metavar='"..."', help='For `store-agent train` and `evaluate`, such as "--item-column ean".'
        ),
    ] = "",
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip the evaluation.")] = False,
) -> None:
    """Run a collator and a store as separate processes. Without files, the data is generated."""
    if bool(orders) != bool(logs):
        raise typer.BadParameter("Give both --orders and --logs, or neither.")
    ingesting = ["--historical", *_words(ingest_options)]
    training = ["--method", method, *_words(train_options)]
    _prepare([*(orders or []), *(logs or [])], out)
    with scratch_folder() as folder:
        note = []
        if not orders or not logs:
            print(GENERATED, flush=True)
            sample = write_sample(folder / "sample")
            orders, logs, note = [sample.orders], [sample.logs], ["--note", GENERATED]
        console.say("Starting a collator and a store, with mutual TLS on loopback ...")
        with pair(
            release=release,
            matching=matching,
            min_matched=min_matched,
            before_join=lambda starting: _show(starting.collator, "ingest", *logs, *ingesting),
            clock=False,
            tap=False,
            directory=folder,
        ) as running:
            collator, store = running.collator, running.store_agent
            _show(store, "train", *orders, "--out", out / "model.npz", "--allow-shrink", *training)
            _show(collator, "audit")
            if not no_report:
                _show(store, "evaluate", *orders, "--out", out / "report.html", "--quick", *note, *training)


def _words(options: str) -> list[str]:
    try:
        return shlex.split(options)
    except ValueError as error:
        raise typer.BadParameter(f"{error} in: {options}") from None


def _prepare(inputs: Sequence[Path], out: Path) -> None:
    """Refuse a wrong path now, and not after a long ingest."""
    for path in inputs:
        path.stat()
    with suppress(OSError):
        out.mkdir(parents=True, exist_ok=True)
    check_writable(out / "model.npz")


def _show(party: Party, command: str, *arguments: object) -> None:
    print(f"\n$ {party.command} {command}", flush=True)
    result = finish(party.start(command, *arguments, stderr=None), check=False)
    print(result.stdout, end="", flush=True)
    if result.returncode < 0:
        raise CommandError(result)
    if result.returncode:  # the command has worded its own failure
        if command in ADVICE:
            console.say(ADVICE[command])
        raise typer.Exit(result.returncode)


def _one_file_a_flag(words: Sequence[str]) -> Iterator[str]:
    """`--logs a b`, as a shell's pattern gives it, becomes `--logs a --logs b`, which Typer can read."""
    flag = previous = ""
    for word in words:
        if word.startswith("-"):
            flag = word.partition("=")[0]
        elif flag in ("--orders", "--logs") and previous != flag:
            yield flag
        yield word
        previous = word


def main() -> None:
    """Run `sidelight-demo`."""
    # The scratch folder holds a copy of the logs, so it must go however the demo is told to stop.
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    sys.argv[1:] = _one_file_a_flag(sys.argv[1:])
    console.run(app)
