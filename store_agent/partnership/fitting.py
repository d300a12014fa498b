"""One job at the collator: match, upload, watch, download."""

from collections.abc import Iterator
from contextlib import suppress

from shared import conditions
from shared.arrays import NO_TIME, Factors
from shared.errors import InputError, SidelightError
from shared.modes import Matching
from shared.progress import Progress
from shared.recipe.options import EXTRA_COLUMNS, TrainOptions
from shared.recipe.settings import Settings
from shared.state import locked
from shared.wire import collator_pb2 as pb
from shared.wire.codes import Refusal, Stage
from shared.wire.contract import FACTOR_TYPE
from shared.wire.limits import ID_BYTES
from store_agent.orders.history import Orders
from store_agent.partnership import inbound, matching, outbound
from store_agent.partnership.client import Client
from store_agent.partnership.delivery import Delivery
from store_agent.partnership.joining import connected
from store_agent.partnership.refusals import RefusedError
from store_agent.partnership.state import AgentState

CAP_NOTICE = "This store's cap on matched people is reached, so new customers train on purchases alone."


def fit(
    state: AgentState,
    orders: Orders,
    options: TrainOptions,
    *,
    settings: Settings | None,
    settings_edition: int,
    placebo: bool,
    progress: Progress,
) -> Delivery:
    _check(orders, options)
    with locked(state.lock("collator")), connected(state, progress) as (client, terms):
        options = options.sized_for(orders.purchases, terms.max_factors)
        if options.factors > terms.max_factors:
            raise RefusedError(Refusal.MAX_FACTORS, f"The limit is {terms.max_factors}.")
        partnership, notices = state.partnership(), []

        if partnership.matching == Matching.BLIND and (
            left := matching.answer_questions(state, client, progress)
        ):
            notices.append(
                f"The allowance is spent, so {left:,} of the collator's "
                "identifiers were not matched; training "
                "used the cached matches. `store-agent allowance` raises it."
            )
        hashes = matching.customer_hashes(state, orders.customer_keys.tolist(), progress)
        sent = outbound.shuffle(hashes, orders.purchases, orders.first_times if options.needs_times else None)

        # A killed run leaves its job behind. Its key is kept, so that the next upload cancels that job.
        abandoned = bytes.fromhex(state.recall("last_upload") or "")
        key = conditions.secret(f"upload after {abandoned.hex()}", ID_BYTES)
        state.remember(last_upload=key.hex())
        header = outbound.header(
            key,
            abandoned,
            orders.purchases,
            options,
            settings=settings,
            settings_edition=settings_edition,
            placebo=placebo,
        )
        progress("Uploading", 0)
        job = inbound.job_id(
            client.patiently(lambda: client.call("Upload", outbound.upload(header, sent.payload)))
        )
        reference = outbound.job_reference(job)
        try:
            final = client.patiently(lambda: _watch(client, reference, header.customers, progress))
            notices += [CAP_NOTICE] if final.cap_reached else []
            if final.refusal == Refusal.TOO_FEW_MATCHED:
                figures = (
                    f"{final.matched:,} of {header.customers:,} customers matched; "
                    f"a job needs {terms.min_matched:,}."
                )
                raise RefusedError(final.refusal, " ".join([figures, *notices]))
            if final.refusal or not final.settings:
                raise RefusedError(final.refusal or Refusal.COLLATOR_FAILED)
            rows, width = header.customers + header.items, options.factors + EXTRA_COLUMNS
            factors = client.patiently(lambda: _download(client, reference, rows, width, progress))
        finally:
            with suppress(SidelightError):  # the collator deletes the result by itself within a day
                client.call("Close", reference)

    return Delivery(
        customer_factors=factors[sent.customer_numbers],
        item_factors=factors[header.customers + sent.item_numbers],
        settings=final.settings,
        tuned=final.tuned,
        matched=final.matched,
        release=partnership.release,
        matching=partnership.matching,
        edition=final.edition,
        job=job.hex(),
        traffic=client.meter.traffic,
        notices=tuple(notices),
    )


def _check(orders: Orders, options: TrainOptions) -> None:
    if not orders.purchases.nnz:
        raise InputError("The orders hold no purchase. `store-agent inspect` shows why rows were skipped.")
    if not (0 <= options.factors < 2**32 and 1 <= options.trials < 2**32 and options.signal):
        raise InputError(
            "--factors cannot be negative, --trials must be 1 or more, and one signal is needed."
        )
    if options.needs_times and (orders.first_times == NO_TIME).all():
        raise InputError(
            "The orders have no times, which `last` needs. Add them, or use an `all` imputation."
        )


def _watch(client: Client, job: pb.JobRef, customers: int, progress: Progress) -> inbound.Status:
    for message in client.stream("Watch", job):
        status = inbound.status(message, customers)
        if status.stage in (Stage.DONE, Stage.FAILED):
            return status
        progress(status.stage.capitalize(), status.done)
    raise inbound.broken("no final status")


def _download(client: Client, job: pb.JobRef, rows: int, width: int, progress: Progress) -> Factors:
    def chunks() -> Iterator[pb.FactorChunk]:
        arrived = 0
        for chunk in client.stream("Download", job):
            yield chunk
            arrived += len(chunk.values) // FACTOR_TYPE.itemsize
            progress("Downloading", arrived / (rows * width))

    return inbound.factors(chunks(), rows, width)
