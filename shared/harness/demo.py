"""The `sidelight-demo` command: both parties on this machine, from files to a model and a report."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from shared import console
from shared.harness.pairs import pair
from shared.harness.processes import CommandError, Party, finish
from shared.harness.sample import write_sample
from shared.modes import DEFAULT_MIN_MATCHED, Matching, Release
from shared.recipe.options import Method

GENERATED = "The data is generated, so this shows how Sidelight works and not how accurate it is."


def run_demo(
    out: Path,
    orders: Path | None = None,
    logs: Sequence[Path] = (),
    *,
    release: Release = Release.COHORT,
    matching: Matching = Matching.BLIND,
    method: Method = Method.EXPAND,
    min_matched: int = DEFAULT_MIN_MATCHED,
    report: bool = True,
) -> None:
    """Write `model.npz` and `report.html` into `out`, printing what each command prints."""
    with TemporaryDirectory(prefix="sidelight-") as folder:
        note = ["--note", GENERATED] if orders is None else []
        if orders is None:
            print(GENERATED, flush=True)
            sample = write_sample(Path(folder) / "sample")
            orders, logs = sample.orders, [sample.logs]
        for path in (orders, *logs):
            path.stat()  # say that a file is missing before anything starts
        out.mkdir(parents=True, exist_ok=True)
        console.say("Starting a collator and a store, with mutual TLS on loopback ...")
        with pair(
            logs=logs,
            release=release,
            matching=matching,
            min_matched=min_matched,
            clock=False,
            tap=False,
            directory=folder,
        ) as running:
            _show(
                running.store_agent,
                "train",
                orders,
                "--out",
                out / "model.npz",
                "--method",
                method,
                "--allow-shrink",
            )
            _show(running.collator, "audit")
            if report:
                _show(
                    running.store_agent,
                    "evaluate",
                    orders,
                    "--out",
                    out / "report.html",
                    "--method",
                    method,
                    "--quick",
                    *note,
                )


def _show(party: Party, *arguments: object) -> None:
    print(f"\n$ {party.command} {arguments[0]}", flush=True)
    result = finish(party.start(*arguments, stderr=None), check=False)
    print(result.stdout, end="", flush=True)
    if result.returncode:
        raise CommandError(result)


app = console.application("")


@app.command(no_args_is_help=False, context_settings={"allow_extra_args": True})
def demo(
    context: typer.Context,
    orders: Annotated[Path | None, typer.Option(metavar="FILE", help="The store's orders.")] = None,
    logs: Annotated[list[Path] | None, typer.Option(metavar="FILE...", help="The collator's logs.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets model.npz and report.html.")] = Path("out"),
    release: Release = Release.COHORT,
    matching: Matching = Matching.BLIND,
    method: Method = Method.EXPAND,
    min_matched: int = DEFAULT_MIN_MATCHED,
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip the evaluation.")] = False,
) -> None:
    """Run a collator and a store as separate processes. Without files, the data is generated."""
    if (orders is None) != (not logs) or (context.args and not logs):
        raise typer.BadParameter("Give both --orders and --logs, or neither.")
    every_log = [*(logs or []), *map(Path, context.args)]
    try:
        run_demo(
            out,
            orders,
            every_log,
            release=release,
            matching=matching,
            method=method,
            min_matched=min_matched,
            report=not no_report,
        )
    except CommandError as error:  # the command has worded its own failure
        console.say((error.result.stderr or "").rstrip())
        sys.exit(1)


def main() -> None:
    console.run(app)
