"""`store-agent train`: from orders to a model file that replaces the last one only when it is whole."""

import os
from dataclasses import dataclass
from pathlib import Path

from shared import conditions
from shared.errors import InputError, StateError
from shared.progress import Progress
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import TrainOptions
from shared.storage.state_dir import locked
from store_agent.model.building import build_model
from store_agent.model.erasing import erase_customers
from store_agent.model.file import count_customers
from store_agent.orders.history import Orders
from store_agent.partnership.fitting import fit
from store_agent.partnership.state import AgentState


@dataclass(frozen=True)
class Training:
    model: str
    job: str
    customers: int
    items: int
    purchases: int
    skipped: dict[str, int]
    """Rows of the orders, by reason."""
    matched: int
    release: str
    tuned: bool
    browsing_weights: dict[str, float]
    notices: tuple[str, ...]


def train(
    state: AgentState,
    orders: Orders,
    out: Path,
    options: TrainOptions,
    *,
    tune: bool,
    allow_shrink: bool,
    progress: Progress,
) -> Training:
    _check_destination(out, len(orders.customer_ids), allow_shrink)
    purpose = [
        options.method,
        options.imputation,
        options.engine,
        options.preset,
        options.factors,
        *sorted(options.signal),
    ]
    last = state.recall("tuned")
    reusable = not tune and last and last["for"] == purpose
    delivery = fit(
        state,
        orders,
        options,
        settings=Settings.from_numbers(tuple(last["settings"])) if reusable else None,
        settings_edition=last["edition"] if reusable else 0,
        placebo=False,
        progress=progress,
    )
    notices = delivery.notices
    if delivery.tuned and not tune:
        cause = (
            "The last settings lapsed with their edition"
            if reusable
            else "No settings were stored for these options"
        )
        notices += (f"{cause}, so this run tuned afresh.",)

    about = {
        "engine": options.engine.value,
        "method": options.method.value,
        "release": delivery.release.value,
        "matched": delivery.matched,
        "trained": int(conditions.now()),
    }
    model = build_model(orders, delivery.customer_factors, delivery.item_factors, about=about)
    with locked(state.lock("model")):
        if late := state.erased_among(orders.customer_keys.tolist()):  # while the job ran
            model = erase_customers(model, late)
        state.note_model(out)
        model.save(out)
        state.remember(
            tuned={"for": purpose, "edition": delivery.edition, "settings": delivery.settings.to_numbers()},
            phone_region=orders.phone_region,
        )
    return Training(
        model=str(out),
        job=delivery.job,
        customers=len(orders.customer_ids),
        items=len(orders.item_ids),
        purchases=orders.purchases.nnz,
        skipped=orders.tally.skipped,
        matched=delivery.matched,
        release=delivery.release,
        tuned=delivery.tuned,
        browsing_weights=delivery.settings.browsing_weights(),
        notices=notices,
    )


def _check_destination(out: Path, customers: int, allow_shrink: bool) -> None:
    """Find out before the job, not after it."""
    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(
            f"Cannot write {out}. Give --out a file name in a folder that exists and is writable."
        )
    if allow_shrink or not out.exists():
        return
    try:
        before = count_customers(out)
    except StateError:
        raise InputError(
            f"{out} exists and is not a model that this release reads. "
            "Move it, or add --allow-shrink to replace it."
        ) from None
    if customers < before / 2:
        raise InputError(
            f"The orders hold {customers:,} customers, under half of the {before:,} in {out}. "
            "Give the whole order history, or add --allow-shrink."
        )
