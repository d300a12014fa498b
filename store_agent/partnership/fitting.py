"""One job at the collator: match, upload, watch, download."""

from collections.abc import Iterator
from contextlib import suppress

from shared import conditions, identity
from shared.arrays import NO_TIME, Factors
from shared.errors import InputError, SidelightError
from shared.modes import Matching, Release
from shared.progress import Progress
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import EXTRA_COLUMNS, TrainOptions
from shared.storage.state_dir import locked
from shared.wire import collator_pb2 as pb
from shared.wire import limits
from shared.wire.codes import Refusal, Stage
from shared.wire.contract import FACTOR_TYPE
from store_agent.orders.history import Orders
from store_agent.partnership import inbound, matching, outbound
from store_agent.partnership.allowance import Allowance
from store_agent.partnership.client import Client
from store_agent.partnership.delivery import Delivery
from store_agent.partnership.joining import connected
from store_agent.partnership.refusals import RefusedError
from store_agent.partnership.state import AgentState, Partnership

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
    _check(orders, options, state.partnership().release)
    with locked(state.lock("collator"), progress=progress), connected(state, progress) as (client, terms):
        options = options.sized_for(orders.purchases, terms.max_factors)
        if options.factors > terms.max_factors:
            raise RefusedError(Refusal.MAX_FACTORS, f"The limit is {terms.max_factors}.")
        partnership, keys = state.partnership(), orders.customer_keys.tolist()

        notices = _match(state, client, progress) if partnership.matching == Matching.BLIND else []
        hashes = matching.customer_hashes(state, keys, progress)
        if state.erased_among(keys):  # only now, since matching can take hours
            raise InputError(
                "These orders hold a customer who has been erased, so they were not sent. "
                "Run the command again or, in Python, read them with `Agent.read`."
            )
        sent = outbound.shuffle(hashes, orders.purchases, orders.first_times if options.needs_times else None)

        # A killed run leaves its job behind. Its key is kept, so that the next upload cancels that job.
        abandoned = bytes.fromhex(state.recall("last_upload") or "")
        key = conditions.secret(f"upload after {abandoned.hex()}", limits.ID_BYTES)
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
            client.with_retries(lambda: client.call("Upload", outbound.upload(header, sent.payload)))
        )
        reference = outbound.job_reference(job)
        try:
            final = client.with_retries(lambda: _watch(client, reference, header.customers, progress))
            notices += [CAP_NOTICE] if final.cap_reached else []
            if final.refusal == Refusal.TOO_FEW_MATCHED:
                figures = (
                    f"{final.matched:,} of {header.customers:,} customers matched; "
                    f"a job needs {terms.min_matched:,}."
                )
                raise RefusedError(
                    final.refusal, " ".join([figures, *_shortages(keys, partnership, terms), *notices])
                )
            if final.refusal or not final.settings:
                raise RefusedError(final.refusal or Refusal.COLLATOR_FAILED)
            rows, width = header.customers + header.items, options.factors + EXTRA_COLUMNS
            factors = client.with_retries(lambda: _download(client, reference, rows, width, progress))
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


def _check(orders: Orders, options: TrainOptions, release: Release) -> None:
    """The collator's refusals would come after the matching, and with the upload already on its way."""
    if not orders.purchases.nnz:
        raise InputError("The orders hold no purchase. `store-agent inspect` shows why rows were skipped.")
    if options.factors < 0 or options.trials < 1 or not options.signal:
        raise InputError(
            "--factors cannot be negative, --trials must be 1 or more, and one signal is needed."
        )
    for refusal, applies in {
        Refusal.MAX_CUSTOMERS: orders.purchases.shape[0] > limits.MAX_CUSTOMERS,
        Refusal.MAX_ITEMS: orders.purchases.shape[1] > limits.MAX_ITEMS,
        Refusal.MAX_PURCHASES: orders.purchases.nnz > limits.MAX_PURCHASES,
        Refusal.MAX_TRIALS: options.trials > limits.MAX_TRIALS,
        Refusal.NEEDS_EXACT_RELEASE: options.needs_times and release != Release.EXACT,
    }.items():
        if applies:
            raise RefusedError(refusal)
    if options.needs_times and (orders.first_times == NO_TIME).all():
        raise InputError(
            "The orders have no times, which `last` needs. Add them, or use an `all` imputation."
        )


def _match(state: AgentState, client: Client, progress: Progress) -> list[str]:
    """Returns a notice if the allowance ran out."""
    unasked, balance = matching.answer_questions(state, client, progress), Allowance(state).balance()
    if not unasked or balance.left:
        return []
    return [
        f"The allowance is spent, so {unasked:,} of the collator's identifiers were not matched; "
        "training used the cached matches. If you believe that it knows so many more people, "
        f"run `store-agent allowance --first {balance.spent + unasked}`."
    ]


def _shortages(keys: list[str], partnership: Partnership, terms: inbound.Terms) -> Iterator[str]:
    """The causes of too few matches that the store can see for itself."""
    if terms.identifiers < terms.min_matched:
        yield f"The collator holds {terms.identifiers:,} identifiers that can match."
    contacts = sum(map(identity.is_contact, keys))
    if not partnership.shared_ids and contacts < min(terms.min_matched, len(keys)):
        yield f"{contacts:,} of the customers' IDs are e-mail addresses or phones."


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
