"""From orders to a model, with factors from the collator or from the store's own purchases."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shared import conditions
from shared.arrays import Factors
from shared.errors import InputError, StateError
from shared.factorization.options import EXTRA_COLUMNS
from shared.progress import Progress, silent
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Preset, TrainOptions
from shared.runtime.resources import return_free_memory, shortage
from shared.storage.files import check_writable
from shared.tables.inputs import Inputs
from store_agent.experiments.running import carry_experiment
from store_agent.guards import Extent, check_extent
from store_agent.model.building import build_model
from store_agent.model.contents import Model
from store_agent.model.file import load_model
from store_agent.orders.history import Orders
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_orders
from store_agent.partnership.delivery import Delivery
from store_agent.partnership.state import AgentState
from store_agent.publishing import ModelFile
from store_agent.ranking.training import add_ranker, weights_of
from store_agent.ratings.fitting import fit_ratings
from store_agent.searching.options import SearchSetup
from store_agent.searching.related import search_extras

ALONE = "alone"
"""Stands for the release of a model that no collator had a part in."""
_SETTINGS = "tuned_alone"
"""The extra array in which such a model keeps its settings, since there may be no state."""


@dataclass(frozen=True)
class Training:
    """What `train` did."""

    model: str
    customers: int
    items: int
    purchases: int
    skipped: dict[str, int]
    """Rows of the orders, by reason."""
    unlisted: int
    """Items that the catalog does not list, and that are therefore not recommended."""
    ratings: int
    tuned: bool
    browsing_weights: dict[str, float]
    notices: tuple[str, ...]
    sites: list[str]
    """The named sites that the model can serve visitors from."""
    release: str = ALONE
    job: str = ""
    matched: int = 0
    asked: int | None = None
    """New IDs that the collator asked about. None if it had no need, or no chance, to ask."""


@dataclass(frozen=True)
class Fit:
    """Factors from any source, in the order of the orders' customers and items."""

    customer_factors: Factors
    item_factors: Factors
    settings: Settings
    tuned: bool
    job: Mapping[str, Any] | None = None
    """The collator's part, as fields of `Training`."""
    edition: int = 0
    sites: Mapping[str, Factors] | None = None
    notices: tuple[str, ...] = ()
    earlier: Callable[[int], tuple[Factors, Factors]] | None = None
    """Fits again on what came before a time, for a ranker to learn how much browsing is worth."""


def train_alone(
    orders: Inputs,
    options: TrainOptions = TrainOptions(),
    reading: OrderOptions = OrderOptions(),
    *,
    catalog: Any = None,
    progress: Progress = silent,
) -> Model:
    """Train a model on the store's own orders, with no state and no collator.

    `orders` and `catalog` are files, or pandas, Polars or Arrow tables. `Model.save` writes the result.
    """
    read = read_orders(
        orders, reading if catalog is None else replace(reading, catalog=catalog), progress=progress
    )
    return assemble_model(read, fit_alone(read, options, progress=progress), options, None, progress)


def train(
    orders: Inputs,
    out: Path | str,
    options: TrainOptions = TrainOptions(),
    reading: OrderOptions = OrderOptions(),
    *,
    search: SearchSetup = SearchSetup(),
    state: AgentState | None = None,
    alone: bool = False,
    tune: bool = True,
    allow_shrink: bool = False,
    sites: Sequence[str] = (),
    progress: Progress = silent,
) -> Training:
    """Train on the whole order history, and replace the model file `out` if the result passes the guards.

    The factors come from the collator of `state`, unless `alone` is set or there is no state.
    """
    partner = None if alone else state
    if partner:
        partner.partnership()  # fails now, and not after reading, if there is none
    elif sites:
        raise InputError("Only a collator knows a site's visitors. Leave out --site, or --alone.")
    check_writable(Path(out))
    file = ModelFile(out, state)
    with file.reserved_for("train", progress):
        read = read_orders(
            orders,
            reading,
            needs_times=options.needs_times and not alone,
            erased=file.erased(),
            progress=progress,
        )
        live = _live_model(file.path, allow_shrink)
        if not allow_shrink:
            check_extent(Extent.of_orders(read), Extent.of_model(live) if live else None, new_catalog=True)
        extras, notices = search_extras(search, live), [*read.notes]
        if live and live.item_listed.any() and not read.catalog.given:
            notices.append(
                "The last model had a catalog and this one has none, so it takes every item as on sale."
            )

        saved = None if tune else _saved_for(options, partner, live)
        settings = saved.settings if saved else None
        del live  # it is mapped, and the job may take hours
        return_free_memory()
        if partner and (sites or settings is None or settings.signals):
            fit = _fit_joined(
                partner, read, options, settings, saved.edition if saved else 0, sites, progress
            )
        else:
            fit = fit_alone(read, options, settings, progress)
            if partner:
                notices.append("The saved settings give browsing no weight, so nothing was uploaded.")
        if fit.tuned and not tune:
            cause = (
                "The collator rebuilt its cohorts, and the saved settings lapsed"
                if saved
                else "No settings were saved for these options"
            )
            notices.append(f"{cause}, so this run tuned afresh.")

        model = assemble_model(
            read, fit, options, saved.weights if saved and not fit.tuned else None, progress
        )
        tuned = {"for": _purpose(options), "edition": fit.edition, "settings": fit.settings.to_dict()}
        if not fit.job:
            extras[_SETTINGS] = np.array(json.dumps(tuned))
        with file.changing(progress):
            live = _live_model(file.path, allow_shrink=True)
            model = carry_experiment(live, model.with_extras(extras))
            if live:
                file.keep(live, "train")
            model = file.publish(model)
            if state:
                state.remember(phone_region=read.phone_region, **({"tuned": tuned} if fit.job else {}))
    return Training(
        model=str(out),
        customers=len(model.customer_ids),
        items=len(model.item_ids),
        purchases=len(model.purchase_items),
        skipped=read.tally.skipped,
        unlisted=read.catalog.unlisted,
        ratings=int(np.isfinite(model.purchase_ratings).sum()),
        tuned=fit.tuned,
        browsing_weights=fit.settings.browsing_weights(),
        notices=(*fit.notices, *notices),
        sites=model.site_names.tolist(),
        **fit.job or {},
    )


def fit_alone(
    orders: Orders, options: TrainOptions, settings: Settings | None = None, progress: Progress = silent
) -> Fit:
    """Fit factors to the store's purchases. An item that nobody has bought gets zeros."""
    from shared.recipe import training  # a run at the collator need not load the solver

    if options.factors < 0 or options.trials < 1:
        raise InputError("--factors cannot be negative, and --trials must be 1 or more.")
    sold = orders.sold
    found = training.train_alone(
        orders.purchases[:, sold],
        options,
        settings=settings,
        seed=0,
        progress=lambda stage, done: progress(stage.capitalize(), done),
    )
    item_factors = np.zeros((len(sold), found.item_factors.shape[1]), np.float32)
    item_factors[sold] = found.item_factors
    return Fit(found.customer_factors, item_factors, found.settings, tuned=settings is None)


def _fit_joined(
    state: AgentState,
    orders: Orders,
    options: TrainOptions,
    settings: Settings | None,
    edition: int,
    sites: Sequence[str],
    progress: Progress,
) -> Fit:
    from store_agent.partnership.fitting import fit  # a run alone need not load gRPC

    job = partial(fit, state, placebo=False, progress=progress)
    got = job(orders, options, settings=settings, settings_edition=edition, sites=sites)
    return joined_fit(got, orders, options, partial(job, settings_edition=got.edition))


def joined_fit(got: Delivery, orders: Orders, options: TrainOptions, job: Callable[..., Delivery]) -> Fit:
    """The factors that a collator delivered. `job` runs the second job, if the ranker asks for one."""

    def earlier(cut: int) -> tuple[Factors, Factors]:
        same = replace(options, factors=got.item_factors.shape[1] - EXTRA_COLUMNS)
        past = job(orders.before(cut), same, settings=got.settings, before=cut)
        return past.customer_factors, past.item_factors

    return Fit(
        got.customer_factors,
        got.item_factors,
        got.settings,
        got.tuned,
        {"release": got.release, "job": got.job, "matched": got.matched, "asked": got.asked},
        got.edition,
        got.site_factors,
        got.notices,
        earlier if got.settings.signals else None,
    )


def assemble_model(
    orders: Orders,
    fit: Fit,
    options: TrainOptions,
    weights: Mapping[str, float] | None = None,
    progress: Progress = silent,
) -> Model:
    """Join the factors with all that only the store knows. `weights` of an earlier ranker skip its tuning."""
    job = fit.job or {"release": ALONE, "matched": 0}
    about = {
        "engine": options.engine,
        "method": options.method,
        "release": job["release"],
        "matched": job["matched"],
        "trained": int(conditions.now()),
    }
    model = build_model(orders, fit.customer_factors, fit.item_factors, about=about, sites=fit.sites or {})
    if options.preset != Preset.PAPER:
        progress("Learning to rank", 0)
        model = add_ranker(model, fit.earlier, weights)
    return fit_ratings(model)


def _live_model(path: Path, allow_shrink: bool) -> Model | None:
    try:
        return load_model(path, mapped=True) if path.exists() else None
    except StateError as error:
        if shortage(error):
            raise
        if allow_shrink:
            return None
        raise InputError(
            f"{path} exists and is not a model that this Sidelight reads. "
            "Move it, or add --allow-shrink to replace it."
        ) from None


class _Saved(NamedTuple):
    settings: Settings
    edition: int
    weights: Mapping[str, float] | None


def _saved_for(options: TrainOptions, partner: AgentState | None, live: Model | None) -> _Saved | None:
    """What the last run tuned, if it had these options."""
    in_model = live.extras.get(_SETTINGS) if live else None
    last = partner.recall("tuned") if partner else None if in_model is None else json.loads(in_model.item())
    if not last or last["for"] != _purpose(options):
        return None
    settings = Settings.from_dict(last["settings"])
    if not live or (settings.signals and in_model is not None):  # weights learnt alone ignore browsing
        return _Saved(settings, last["edition"], None)
    return _Saved(settings, last["edition"], weights_of(live))


def _purpose(options: TrainOptions) -> list[str | int]:
    """The options that settings are tuned for."""
    chosen = options.method, options.imputation, options.engine, options.preset, options.factors
    return [*chosen, *sorted(options.signal)]
