"""Attacks a finished model with the raw rows, as a store that knew a fifth of people's browsing could."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from collator_service.audit.attacks import MAX_PEOPLE, attack
from collator_service.audit.composition import RawRows, lift
from collator_service.audit.reports import ExposedHost, Findings
from collator_service.logs.store import LogStore
from collator_service.methods.sides import CohortSide
from collator_service.pipeline.join import Joined
from collator_service.state import State
from shared.factorization.native.threads import one_blas_thread
from shared.recipe.options import TrainOptions
from shared.recipe.training import Trained, train_alone


def audit(
    state: State, purchases: csr_array, options: TrainOptions, joined: Joined, trained: Trained
) -> Findings | None:
    """What the model gives away, or None if too few of the matched people have rows to attack with.

    Rows arrive shuffled and the store never sees the result, so a fixed seed does no harm here.
    """
    assert joined.side
    _, firsts = np.unique(joined.people, return_index=True)
    sample = np.sort(np.random.default_rng(0).permutation(firsts)[:MAX_PEOPLE])
    raw, rows = RawRows(LogStore.of(state), joined.people[sample]), joined.side.rows[sample]
    alone = train_alone(purchases, options, settings=trained.settings, seed=0)
    with one_blas_thread():
        ours, theirs = (
            attack(model.customer_factors, model.item_factors, purchases, rows, raw.terms, seed=0)
            for model in (trained, alone)
        )
    if ours is None or theirs is None:
        return None

    attacked = int(np.count_nonzero(np.diff(raw.terms.indptr)))
    findings = Findings(attacked, ours.linked, theirs.linked, ours.host_auc, theirs.host_auc)
    if ours.worst_host:
        column, auc = ours.worst_host
        findings = replace(findings, worst_host=ExposedHost(raw.names([column])[column][1], auc))
    if isinstance(joined.side, CohortSide):
        cohorts = raw.cohorts(joined.side.draws[sample], np.bincount(joined.side.draws))
        terms = [trait for cohort in cohorts for trait in cohort.terms]
        categories = [trait for cohort in cohorts for trait in cohort.sensitive if trait.share]
        findings = replace(
            findings,
            worst_cohort=max(terms, key=lambda t: lift(t.share, t.overall_share), default=None),
            worst_sensitive=max(categories, key=lambda t: t.share - t.overall_share, default=None),
        )
    return findings
