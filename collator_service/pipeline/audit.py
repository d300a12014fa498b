"""Attacks a finished model with the raw rows, as a store that knew a fifth of people's browsing could."""

import numpy as np
from scipy.sparse import csr_array, hstack

from collator_service.audit.attacks import MAX_PEOPLE, attack
from collator_service.audit.reports import Findings
from collator_service.logs.store import LogStore
from collator_service.pipeline.join import Joined
from collator_service.state import State
from shared.factorization.native.threads import one_blas_thread
from shared.recipe.options import TrainOptions
from shared.recipe.training import Trained, train_alone


def audit(
    state: State, purchases: csr_array, options: TrainOptions, joined: Joined, trained: Trained
) -> Findings:
    """Rows arrive shuffled and the store never sees the result, so a fixed seed does no harm here."""
    assert joined.side
    _, firsts = np.unique(joined.people, return_index=True)
    sample = np.sort(np.random.default_rng(0).permutation(firsts)[:MAX_PEOPLE])
    browsing = hstack(list(LogStore(state.logs).browsing(joined.people[sample]).values()), format="csr")
    alone = train_alone(purchases, options, settings=trained.settings, seed=0)
    with one_blas_thread():
        ours, theirs = (
            attack(
                model.customer_factors, model.item_factors, purchases, joined.side.rows[sample], browsing, 0
            )
            for model in (trained, alone)
        )
    return Findings(len(sample), ours.linked, theirs.linked, ours.host_auc, theirs.host_auc)
