"""One job at the collator: match, upload, watch, download."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import idna
import numpy as np
from scipy.sparse import csr_array

from shared import conditions, identity
from shared.arrays import NO_TIME, Factors
from shared.errors import InputError, SidelightError
from shared.modes import Matching, Release
from shared.progress import Progress
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import EXTRA_COLUMNS, Method, Signal, TrainOptions
from shared.storage.files import locked
from shared.wire import collator_pb2 as pb
from shared.wire import limits
from shared.wire.codes import Refusal, Stage
from shared.wire.invite import Partnership
from store_agent.orders.history import Orders
from store_agent.orders.names import referrer_host
from store_agent.partnership import inbound, matching, outbound
from store_agent.partnership.allowance import Allowance
from store_agent.partnership.client import Client
from store_agent.partnership.delivery import Delivery
from store_agent.partnership.joining import connected
from store_agent.partnership.refusals import RefusedError
from store_agent.partnership.state import AgentState

CAP_NOTICE = (
    "This store has reached the collator's cap on its customers, so new ones train on purchases alone. "
    "Ask the collator's operator to raise it with `collator amend`."
)
CLOSE_SECONDS, INTERRUPTED_CLOSE_SECONDS = 10, 0.3
"""Ctrl-C must not wait for a frozen collator, which deletes a result by itself within a day."""


def fit(
    state: AgentState,
    orders: Orders,
    options: TrainOptions,
    *,
    settings: Settings | None,
    settings_edition: int,
    placebo: bool,
    progress: Progress,
    before: float | None = None,
    sites: Sequence[str] = (),
) -> Delivery:
    """Run one job. Under `exact`, browsing from `before` on is left out, and `sites` may get rows."""
    keys, hosts = orders.customer_keys.tolist(), _hosts(sites, options)
    purchases = orders.purchases[:, orders.sold]  # what nobody has bought is known only from the catalog
    _check(purchases, orders, options, state.partnership().release)
    with locked(state.lock("collator"), progress=progress), connected(state, progress) as (client, terms):
        partnership, options = state.partnership(), options.sized_for(purchases, terms.max_factors)
        if options.factors > terms.max_factors:
            raise RefusedError(Refusal.MAX_FACTORS, f"The limit is {terms.max_factors}.")
        if hosts and not (partnership.release == Release.EXACT and terms.allow_sites):
            raise RefusedError(Refusal.SITES_NOT_ALLOWED)

        is_blind = partnership.matching == Matching.BLIND
        asked, notices = _match(state, client, progress) if is_blind else (None, [])
        hashes = matching.customer_hashes(state, keys, progress)
        if state.erased_among(keys):  # only now, since matching can take hours
            raise InputError(
                "These orders hold a customer who has been erased, so they were not sent. "
                "Run the command again or, in Python, read them with `Agent.read`."
            )
        sent = outbound.shuffle(hashes, purchases, orders.first_times if options.needs_times else None)
        header = outbound.header(
            *_upload_keys(state),
            purchases,
            options,
            settings=settings,
            settings_edition=settings_edition,
            placebo=placebo,
            before=outbound.cut_time(before, partnership.release),
            sites=hosts,
        )
        with _uploaded(client, header, sent.payload, progress) as job:
            final = client.with_retries(lambda: _watch(client, job, header.customers, progress))
            if final.outcome.cap_reached:
                notices.append(CAP_NOTICE)
            if final.refusal == Refusal.TOO_FEW_MATCHED:
                raise RefusedError(
                    final.refusal, " ".join([*_why_too_few(keys, partnership, terms), *notices])
                )
            if final.refusal or not final.settings:
                raise RefusedError(final.refusal or Refusal.COLLATOR_FAILED)
            factors = _download(client, job, header, progress)

    site_rows = zip(hosts, factors[header.customers + header.items :], strict=True)
    site_factors = {host: row.copy() for host, row in site_rows if row.any()}
    if unanswered := [host for host in hosts if host not in site_factors]:
        notices.append(
            f"The collator gave no row for {', '.join(unanswered)}. "
            "A site needs 50 visitors among the matched customers, and must not be sensitive."
        )
    item_factors = np.zeros((orders.purchases.shape[1], factors.shape[1]), np.float32)
    item_factors[orders.sold] = factors[header.customers + sent.item_numbers]
    return Delivery(
        customer_factors=factors[sent.customer_numbers],
        item_factors=item_factors,
        settings=final.settings,
        tuned=final.outcome.tuned,
        matched=final.outcome.matched,
        release=partnership.release,
        matching=partnership.matching,
        edition=final.outcome.edition,
        job=job.hex(),
        traffic=client.meter.traffic,
        notices=tuple(notices),
        asked=asked,
        site_factors=site_factors,
    )


def _host(site: str) -> str:
    """A site as browsers name it in a referrer, and as the collator stores it."""
    with suppress(idna.IDNAError):
        if host := referrer_host(site):
            return host if host.isascii() else idna.encode(host, uts46=True).decode()
    raise InputError(f"{site!r} is no site. Give a host, such as news.example.com, or a URL.")


def _hosts(sites: Sequence[str], options: TrainOptions) -> list[str]:
    hosts = set(map(_host, [sites] if isinstance(sites, str) else sites))
    if hosts and (options.method != Method.EXPAND or Signal.HOST not in options.signal):
        raise InputError(
            "Rows for sites come from the expanded model. Use --method expand with the host signal."
        )
    if len(hosts) > limits.MAX_SITES:
        raise RefusedError(Refusal.MAX_SITES)
    return sorted(hosts)


def _upload_keys(state: AgentState) -> tuple[bytes, bytes]:
    """A new upload's key and the last one's, whose job the collator cancels if a killed run left it."""
    last = state.recall("last_upload") or ""
    key = conditions.secret(f"upload after {last}", limits.ID_BYTES)
    state.remember(last_upload=key.hex())
    return key, bytes.fromhex(last)


def _check(purchases: csr_array, orders: Orders, options: TrainOptions, release: Release) -> None:
    """Refuse now what the collator would refuse only after the matching, with the upload on its way."""
    if not purchases.nnz:
        raise InputError("The orders hold no purchase. `store-agent inspect` shows why rows were skipped.")
    if options.factors < 0 or options.trials < 1 or not options.signal:
        raise InputError(
            "--factors cannot be negative, --trials must be 1 or more, and one signal is needed."
        )
    for refusal, applies in {
        Refusal.MAX_CUSTOMERS: purchases.shape[0] > limits.MAX_CUSTOMERS,
        Refusal.MAX_ITEMS: purchases.shape[1] > limits.MAX_ITEMS,
        Refusal.MAX_PURCHASES: purchases.nnz > limits.MAX_PURCHASES,
        Refusal.MAX_TRIALS: options.trials > limits.MAX_TRIALS,
        Refusal.NEEDS_EXACT_RELEASE: options.needs_times and release != Release.EXACT,
    }.items():
        if applies:
            raise RefusedError(refusal)
    if options.needs_times and (orders.first_times == NO_TIME).all():
        raise InputError(
            "The orders have no times, which `last` needs. Add them, or use an `all` imputation."
        )


def _match(state: AgentState, client: Client, progress: Progress) -> tuple[int, list[str]]:
    """Return how many IDs the collator asked about, and what the operator should know of the allowance."""
    earlier, notices = Allowance(state).balance(), []
    unasked, balance = matching.answer_questions(state, client, progress), Allowance(state).balance()
    if earlier.provisional and 0 < earlier.left < balance.first:
        notices.append(
            f"The collator showed {earlier.first:,} identifiers at joining, but {balance.first:,} at this "
            "first matching, which sets its allowance. Ask its operator why: each could be a guess."
        )
    if unasked and not balance.left:
        notices.append(
            f"The allowance is spent, so {unasked:,} of the collator's identifiers were not matched; "
            "training used the cached matches. If you believe that it knows so many more people, "
            f"run `store-agent allowance --first {balance.spent + unasked}`."
        )
    return balance.spent - earlier.spent, notices


def _why_too_few(keys: list[str], partnership: Partnership, terms: pb.Terms) -> Iterator[str]:
    """What the store can see for itself about too few matches. The collator gives no count."""
    yield f"A job needs {terms.min_matched:,} matched customers, and these orders have {len(keys):,} in all."
    if terms.identifiers < terms.min_matched:
        yield f"The collator holds {terms.identifiers:,} identifiers that can match."
    contacts = sum(map(identity.is_contact, keys))
    if not partnership.shared_ids and contacts < min(terms.min_matched, len(keys)):
        yield f"{contacts:,} of the customers' IDs are e-mail addresses or phones."
    if 2 * sum(identity.kind(key) == "hash" for key in keys) > len(keys):
        yield identity.HASH_ADVICE


@contextmanager
def _uploaded(client: Client, header: pb.UploadHeader, payload: bytes, progress: Progress) -> Iterator[bytes]:
    """Upload, and yield the job's ID. However the block ends, the collator is asked to delete the job."""
    progress("Uploading", 0)
    job = inbound.job_id(client.with_retries(lambda: client.upload(outbound.upload(header, payload))))
    seconds: float = CLOSE_SECONDS
    try:
        yield job
    except KeyboardInterrupt:
        seconds = INTERRUPTED_CLOSE_SECONDS
        raise
    finally:
        with suppress(SidelightError):
            client.call("Close", outbound.job_reference(job), seconds=seconds)


def _watch(client: Client, job: bytes, customers: int, progress: Progress) -> inbound.Status:
    for message in client.stream("Watch", outbound.job_reference(job)):
        status = inbound.status(message, customers)
        if status.stage in (Stage.DONE, Stage.FAILED):
            return status
        progress(status.stage.capitalize(), status.done)
    raise inbound.broken("no final status")


def _download(client: Client, job: bytes, header: pb.UploadHeader, progress: Progress) -> Factors:
    rows = header.customers + header.items + len(header.sites)
    download = inbound.Download(rows, header.options.factors + EXTRA_COLUMNS)

    def resume() -> None:
        for chunk in client.stream("Download", outbound.download_request(job, download.received)):
            progress("Downloading", download.add(chunk))

    client.with_retries(resume)
    return download.factors()
