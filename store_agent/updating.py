"""Changes to a live model between trainings: new stock and orders, and going back."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from shared.errors import InputError, StateError
from shared.progress import Progress, silent
from shared.tables.inputs import Inputs
from store_agent.experiments.running import carry_experiment
from store_agent.guards import Extent, check_extent
from store_agent.model.contents import Model, arrays_of
from store_agent.model.file import load_model
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import NoPurchasesError, read_catalog, read_orders
from store_agent.publishing import ModelFile
from store_agent.ranking.updating import update_model
from store_agent.ratings.fitting import fit_ratings
from store_agent.searching.options import SearchSetup
from store_agent.searching.related import with_search


@dataclass(frozen=True)
class Change:
    """The live model after `update` or `rollback`, and before it if that could be read."""

    model: str
    name: str
    after: Extent
    before: Extent | None
    skipped: dict[str, int] = field(default_factory=dict)
    """Rows of the new orders, by reason."""
    notices: tuple[str, ...] = ()


def update(
    model: Path | str,
    orders: Inputs | None = None,
    reading: OrderOptions = OrderOptions(),
    *,
    catalog: Any = None,
    search: SearchSetup = SearchSetup(),
    state: Path | str | None = None,
    allow_shrink: bool = False,
    progress: Progress = silent,
) -> Change:
    """Take new orders, a new catalog or both into the model file, with no collator and no training.

    The orders may overlap those that the model holds. The catalog must be whole. If the file is being
    trained, this waits, and then updates the new model.
    """
    catalog = reading.catalog if catalog is None else catalog
    if orders is None and catalog is None and search == SearchSetup():
        raise InputError("Give new orders, a catalog or a setting of the search.")
    file = ModelFile(model, state)
    region = reading.phone_region or load_model(model, mapped=True).phone_region.item() or None
    reading = replace(reading, catalog=None, phone_region=region)
    read = None
    notices: list[str] = []
    try:
        read = (
            None if orders is None else read_orders(orders, reading, erased=file.erased(), progress=progress)
        )
        notices = read.notes if read else []
    except NoPurchasesError as error:  # a quiet hour must not hold the catalog back
        notices = [str(error)]
    with file.reserved_for("update", progress), file.changing(progress):
        live = load_model(file.path)
        progress("Updating", 0)
        stock = None if catalog is None else read_catalog(catalog, live.item_ids, reading, notices.append)
        updated = update_model(live, read, stock)
        updated = with_search(fit_ratings(updated) if read else updated, search)
        before = Extent.of_model(live)
        if not allow_shrink:
            check_extent(Extent.of_model(updated), before, new_catalog=catalog is not None)
        if _differ(live, updated):  # or `rollback` would seem to do nothing
            file.keep(live, "update")
        updated = file.publish(updated)
    skipped = read.tally.skipped if read else {}
    return Change(str(model), updated.name, Extent.of_model(updated), before, skipped, tuple(notices))


def rollback(model: Path | str, *, state: Path | str | None = None, progress: Progress = silent) -> Change:
    """Put back the model that the last `train` or `update` replaced. Call it again to go further back."""
    file = ModelFile(model, state)
    nothing = StateError(f"No earlier model of {model} is kept in {file.history}.")
    if not file.history.is_dir():
        raise nothing
    with file.changing(progress):
        if not (kept := file.earlier()):
            raise nothing
        try:
            restored, before = load_model(kept[0]), None
        except StateError as error:
            raise StateError(f"{error} Or delete it, to go further back.") from error
        with suppress(StateError):  # a damaged file is one reason to roll back
            live = load_model(file.path)
            restored, before = carry_experiment(live, restored), Extent.of_model(live)
        restored = file.publish(restored)
        kept[0].unlink()
    return Change(str(model), restored.name, Extent.of_model(restored), before)


def _differ(one: Model, other: Model) -> bool:
    ones, others = ({**arrays_of(model), **model.extras} for model in (one, other))
    return ones.keys() != others.keys() or not all(
        np.array_equal(array, others[name], equal_nan=array.dtype.kind == "f") for name, array in ones.items()
    )
