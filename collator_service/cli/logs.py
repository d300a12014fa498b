"""`collator ingest` and `collator link`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collator_service.logs.options import LinkOptions, LogOptions
from shared.cli.console import JsonFlag, StateOption, expands_options, print_json, showing_progress
from shared.tables.tally import Tally

if TYPE_CHECKING:
    from collator_service.logs.reports import IngestReport, LinkReport

commands = typer.Typer()

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders.")]


@commands.command()
@expands_options
def ingest(state: StateOption, files: Files, options: LogOptions, as_json: JsonFlag = False) -> None:
    """Read browsing and search logs into the collator's store."""
    from collator_service import Collator

    with showing_progress() as progress:
        report = Collator(state).ingest(files, options, progress=progress)
    if as_json:
        print_json(report)
    else:
        print("\n".join(_describe_ingest(report)))


@commands.command()
@expands_options
def link(state: StateOption, files: Files, options: LinkOptions, as_json: JsonFlag = False) -> None:
    """Read a table from your person IDs to the e-mail addresses and phones that stores know."""
    from collator_service import Collator

    with showing_progress() as progress:
        report = Collator(state).link(files, options, progress=progress)
    if as_json:
        print_json({**dataclasses.asdict(report), "forgotten": len(report.forgotten.people)})
    else:
        print("\n".join(_describe_link(report)))


def _describe_ingest(report: "IngestReport") -> list[str]:
    from collator_service.logs.reports import Skip

    lines = Tally(report.rows, report.skipped, report.first_skipped).lines()
    if Skip.EXPIRED in report.skipped:
        lines.append("To store a file again after its rows have expired, give a new copy of it.")
    if Skip.TOO_OLD in report.skipped:
        lines.append("To store older rows, raise retention_days in settings.toml and run this again.")
    if report.expires:
        signals = ", ".join(f"{count:,} with a {signal}" for signal, count in report.signals.items() if count)
        untimed = f", {report.untimed:,} without a plausible time" if report.untimed else ""
        lines += [f"Stored: {signals}{untimed}", f"The last of these rows expire on {report.expires[:10]}."]
    else:
        lines.append("Nothing was stored.")
    return [*lines, f"People: {report.people:,} in these rows, {report.population:,} in all"]


def _describe_link(report: "LinkReport") -> list[str]:
    from collator_service.logs.reports import Skip

    lines = Tally(report.rows, report.skipped, report.first_skipped).lines()
    lines.append(f"People: {report.people:,} linked, {report.merged:,} merged into another")
    lines += (f"Values left out: {count:,} ({reason})" for reason, count in report.unused_contacts.items())
    if Skip.BAD_CONTACT in report.unused_contacts:
        lines.append("If phones lack a country code, run this again with --phone-region.")
    if report.forgotten.people:
        lines.append(f"Erased, as they asked under another ID: {len(report.forgotten.people):,}")
    return lines
