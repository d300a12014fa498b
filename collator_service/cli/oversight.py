"""`collator status`, `jobs`, `cancel` and `audit`."""

from dataclasses import asdict
from typing import Annotated

import typer

import collator_service as api
from collator_service.cli.partners import describe
from shared.console import JsonFlag, StateOption, print_json

commands = typer.Typer()


@commands.command()
def status(state: StateOption, as_json: JsonFlag = False) -> None:
    """Show the logs, the edition, the running epsilon and the partners."""
    held = api.Collator(state).status()
    if as_json:
        return print_json(held)
    print(f"People: {held.people:,}")
    print("Rows: " + ", ".join(f"{count:,} {signal}" for signal, count in held.rows.items()))
    print(f"Next expiry: {held.next_expiry or 'none'}")
    print(f"Erased identifiers: {held.erased_identifiers:,}")
    if edition := held.edition:
        print(
            f"Edition: {edition.number}, built {edition.built}, "
            f"{edition.cohorts} cohorts, {edition.draws:,} draws"
        )
    else:
        print("Edition: none yet; the first job that needs one builds it")
    print(f"Epsilon, over all editions: {held.epsilon}")
    print(f"Partners: {len(held.partners)}")
    for partner in held.partners:
        standing = f"{partner.matched:,} matched so far" if partner.joined else "invited"
        print(f"  {partner.name}: {standing}; {describe(partner.terms)}")
    return None


@commands.command()
def jobs(
    state: StateOption,
    partner: Annotated[str | None, typer.Option(metavar="NAME", help="Only this store's.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the newest jobs."""
    listed = api.Collator(state).jobs(partner)
    if as_json:
        print_json({"jobs": [asdict(job) for job in listed]})
    else:
        lines = [
            f"{job.job}  {job.submitted}  {job.refusal or job.state:<16} {job.partner}" for job in listed
        ]
        print("\n".join(lines) or "No jobs.")


@commands.command()
def cancel(state: StateOption, job: str) -> None:
    """End a queued or running job."""
    api.Collator(state).cancel(job)
    print("Cancelled.")


@commands.command()
def audit(
    state: StateOption,
    job: Annotated[str | None, typer.Argument(help="By default, the newest.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what a job's model gives away, and what crossed the wire."""
    report = api.Collator(state).audit(job)
    if as_json:
        return print_json(report)
    about = report.job
    print(
        f"Job {about.job} of {about.partner}: {about.refusal or about.state}, "
        f"{about.release} release, {about.matched:,} matched"
    )
    if found := report.findings:
        print(f"\nAttacks on {found.people:,} people by a store that knows the browsing of a fifth of them:")
        print(f"  {'':<14}{'this model':>12}{'store-only':>12}")
        print(f"  {'linking rate':<14}{found.linked:>12.1%}{found.linked_alone:>12.1%}")
        print(f"  {'host AUC':<14}{found.host_auc:>12.2f}{found.host_auc_alone:>12.2f}")
    else:
        print("\nNo findings: the job has made no model, or the server was killed during its audit.")
    print("\nOn the wire:")
    for message, count in report.traffic.items():
        print(f"  {count.direction:<10}{message:<20}{count.messages:>8,} messages{count.size:>14,} bytes")
    return None
