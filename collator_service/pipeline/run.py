"""One job from start to end, in a worker process of its own.

1. Check the upload.
2. Join it with the draws or, under `exact`, with people's own browsing.
3. Train on that and nothing else.
4. Under `exact`, audit the model against the operator's limit.
5. Release the factors through the gate, and delete the upload.
6. Under `cohort`, audit only now: the audit reads raw rows, so the delivery must not depend on it.
"""

import os
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from collator_service import gate, inbound
from collator_service.audit.reports import AuditLog
from collator_service.compute import Compute, connect
from collator_service.jobs.queue import Queue
from collator_service.jobs.records import Job
from collator_service.jobs.steps import StepWriter
from collator_service.methods.sites import site_rows
from collator_service.methods.training import train
from collator_service.partners.registry import Partner
from collator_service.pipeline.audit import audit
from collator_service.pipeline.join import join
from collator_service.refusals import refusal_for
from collator_service.settings import CollatorSettings
from collator_service.state import State
from shared import conditions
from shared.recipe.options import TrainOptions
from shared.recipe.training import train_alone
from shared.runtime import events
from shared.storage.files import locked, replacing
from shared.wire.codes import Refusal, Stage


def warm_up() -> None:
    """Load the compiled solver before a job arrives."""
    train_alone(csr_array(np.tri(4, dtype=np.float32)), TrainOptions(trials=1), seed=0)


def run(state: State, settings: CollatorSettings, partner: Partner, job: Job) -> bool:
    """Run a job. Returns whether something unforeseen failed, in it or in its audit after delivery."""
    events.log_to_stderr()
    with suppress(OSError):  # Linux only: offer this process first to the memory killer
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        with closing(connect(settings)) as compute:
            _run(state, compute, partner, job)
    except Exception as error:
        events.event("job_error", **events.described(error), job=job.id)
        Queue(state).finish(job, refusal=refusal_for(error))
        ended = Queue(state).get(job.id)  # cancelling or revoking also takes files from under a worker
        return ended is not None and ended.refusal in (None, Refusal.COLLATOR_FAILED)
    return False


def _run(state: State, compute: Compute, partner: Partner, job: Job) -> None:
    queue, terms, progress = Queue(state), partner.terms, StepWriter(job.steps)
    audits_first = terms.rules.audits_before_delivery
    progress(Stage.JOINING, 0)
    request = inbound.stored_request(job.header, terms)
    upload = inbound.upload(request, job.upload.read_bytes())

    joined = join(state, partner, request, upload.hashes, compute.parallel_map)
    if joined.side is None:
        queue.finish(job, joined.outcome, Refusal.TOO_FEW_MATCHED)
        return

    given = request.settings if request.settings_edition == joined.outcome.edition else None
    seed = conditions.secret_seed("training") % 2**63
    training = partial(train, upload.purchases, joined.side, request.options, times=upload.times)
    trained = compute.run(partial(training, settings=given, seed=seed), progress)
    outcome = replace(joined.outcome, tuned=given is None, settings=trained.settings.to_dict())

    audit_model = partial(audit, state, upload.purchases, request.options, joined, trained)
    if audits_first:
        progress(Stage.AUDITING, 0)
        findings = audit_model()
        AuditLog(state).record_findings(job.id, findings)
        # A model that could not be audited has not been shown to keep the limit.
        if terms.audit_limit is not None and (not findings or findings.excess_points > terms.audit_limit):
            queue.finish(job, joined.outcome, Refusal.AUDIT_FAILED)
            return

    sites = None
    if joined.visitors is not None:
        sites = site_rows(trained.customer_factors[joined.side.rows], joined.visitors, joined.people)
    with replacing(job.result) as file:
        gate.write_factors(file, request, trained.customer_factors, trained.item_factors, sites)
    with locked(job.audit_lock):
        if queue.finish(job, outcome) and not audits_first:
            os.nice(19)
            AuditLog(state).record_findings(job.id, audit_model())
        job.audit_lock.unlink()
