"""`collator status`, `cohorts`, `refresh`, `jobs`, `cancel` and `audit`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

import collator_service as api
from collator_service.cli.partners import describe, describe_cap
from shared.cli.console import JsonFlag, StateOption, print_json

if TYPE_CHECKING:
    from collator_service.audit.reports import Trait
    from collator_service.operations.status import EditionStatus

commands = typer.Typer()


@commands.command()
def status(state: StateOption, as_json: JsonFlag = False) -> None:
    """Show the logs, the edition, the running epsilon and the partners."""
    held = api.Collator(state).status()
    if as_json:
        print_json(held)
        return
    print(f"People: {held.people:,}")
    print("Rows: " + ", ".join(f"{count:,} {signal}" for signal, count in held.rows.items()))
    print(f"Next expiry: {held.next_expiry or 'none'}")
    print(f"Erased identifiers: {held.erased_identifiers:,}")
    print(f"Edition: {_describe_edition(held.edition)}")
    print(f"Looks that stores have had at each person, at most: {held.looks}")
    print(f"Epsilon, over all editions: {held.epsilon}")
    print(f"Partners: {len(held.partners)}")
    for partner in held.partners:
        standing = f"{partner.matched:,} matched so far" if partner.joined else "invited"
        print(f"  {partner.name}: {standing}; {describe(partner.terms)}")
        if partner.cap:
            print(f"    {describe_cap(partner.name, partner.cap)}")


@commands.command()
def cohorts(state: StateOption, as_json: JsonFlag = False) -> None:
    """Show each cohort's size, what sets it apart, and its shares of sensitive visitors."""
    report = api.Collator(state).cohorts()
    if as_json:
        print_json(report)
        return
    if not report.cohorts:
        print("There are no cohorts at the moment. `collator refresh` builds them.")
        return
    print(f"Edition {report.edition}, by people's draws and today's rows.")
    for cohort in report.cohorts:
        print(f"\nCohort {cohort.number}: {cohort.people:,} people, {cohort.with_rows:,} of them with rows")
        for trait in (*cohort.terms, *(trait for trait in cohort.sensitive if trait.overall_share)):
            print(f"  {_describe_trait(trait)}")
    if not report.within_bound:
        print(
            "\nA sensitive category is more than 10 points above its overall share in a cohort. The rows "
            "have changed since people were drawn. `collator refresh --early` builds new cohorts."
        )


@commands.command()
def refresh(
    state: StateOption,
    early: Annotated[bool, typer.Option("--early", help="Do not wait for refresh_days.")] = False,
) -> None:
    """Build a new edition: new cohorts, and a new draw for everybody."""
    collator = api.Collator(state)
    collator.refresh(early=early)
    held = collator.status()
    edition = held.edition
    assert edition
    print(f"Built edition {edition.number}, of {edition.cohorts} cohorts. Epsilon is now {held.epsilon}.")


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
        lines = [f"{j.job}  {j.submitted}  {j.refusal or j.state:<16} {j.partner}" for j in listed]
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
        print_json(report)
        return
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
        if host := found.worst_host:
            print(f"  Worst host or term: {host.name!r}, with an AUC of {host.auc:.2f}.")
        for label, trait in (("Worst cohort", found.worst_cohort), ("Worst category", found.worst_sensitive)):
            if trait:
                print(f"  {label}: cohort {trait.cohort}, {_describe_trait(trait)}.")
    elif report.lacked_rows:
        print("\nNot audited: too few of the matched people have rows left to attack the model with.")
    else:
        print("\nNo findings: the job has made no model, or the server was killed during its audit.")
    print("\nOn the wire:")
    for message, count in report.traffic.items():
        print(f"  {count.direction:<10}{message:<20}{count.messages:>8,} messages{count.size:>14,} bytes")


def _describe_edition(edition: EditionStatus | None) -> str:
    if edition is None:
        return "none yet; the first job that needs one builds it"
    if edition.withdrawn and edition.served:
        return f"{edition.number}, withdrawn by a purge; `collator refresh` builds the next"
    if not edition.cohorts:
        return f"{edition.number}, ended; the first job that needs one builds the next"
    return (
        f"{edition.number}, built {edition.built} from {edition.population:,} people, "
        f"{edition.cohorts} cohorts, {edition.draws:,} draws, ends {edition.ends}"
    )


def _describe_trait(trait: Trait) -> str:
    """The name is quoted, because a query or a topic could hold anything."""
    return f"{trait.kind} {trait.name!r}: {trait.share:.0%}, against {trait.overall_share:.0%} overall"
