"""Recommendations for many customers at once, as a table."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shared.arrays import Factors, Integers
from shared.identity import normalize
from shared.progress import Progress, silent
from store_agent.experiments.arms import ARMS, running
from store_agent.model.contents import Model
from store_agent.ranking.queries import NO_ITEMS
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import check_page, price_of
from store_agent.recommending.filtering import Selection, find_loosely, select
from store_agent.recommending.options import NO_FILTERS, Filters, listed
from store_agent.recommending.pages import arrange
from store_agent.recommending.variety import crowded
from store_agent.recommending.writing import Written, read_sent, write_table

_ROWS_AT_ONCE = 250_000

Paths = Path | str | Iterable[Path | str]


class Lists(NamedTuple):
    """A row for each customer. Where their items run out come -1 and -inf."""

    items: Integers
    scores: Factors
    bases: NDArray[np.object_]


def recommend_all(
    model: Model,
    out: Path | str,
    n: int = 10,
    *,
    customers: Iterable[str] | None = None,
    sent: Paths = (),
    wide: bool = False,
    filters: Filters = NO_FILTERS,
    verbatim: bool = False,
    progress: Progress = silent,
) -> Written:
    """Write the table of `recommend_table` to a `.csv` or `.parquet` file, a part at a time.

    `verbatim` leaves CSV cells as they are, even those that a spreadsheet would run as formulas.
    """
    tables = _tables(model, customers, n, sent, wide, filters, progress)
    return write_table(Path(out), tables, verbatim=verbatim)


def recommend_table(
    model: Model,
    customers: Iterable[str] | None = None,
    n: int = 10,
    *,
    sent: Paths = (),
    wide: bool = False,
    filters: Filters = NO_FILTERS,
) -> pa.Table:
    """What `recommend` gives each of `customers`, or every customer, as an Arrow table.

    It has a row for each item or, if `wide`, for each customer. `sent` names earlier exports, whose
    items are not offered to the same customer again.
    """
    return pa.concat_tables(_tables(model, customers, n, sent, wide, filters, silent))


def lists_of(
    model: Model, rows: Integers, n: int, selection: Selection, hidden: list[Integers] | None = None
) -> Lists:
    """The first `n` items that the customers of these rows see, less the `hidden` items of each.

    A row of -1 is a stranger. Most lists are the scorer's own, and are made together.
    """
    scorer, filters = scorer_of(model), selection.filters
    lists = _empty_lists(len(rows), n)
    plain = (rows >= 0) & (len(selection.pinned) + len(selection.boosted) == 0)
    if hidden:
        plain &= [not len(items) for items in hidden]
    found = scorer.top_of_each(rows[plain], n, selection.allowed, filters.repeats)
    lists.items[plain], lists.scores[plain], personal = found
    lists.bases[plain] = np.array(["popular", "customer"], object)[personal.astype(int)]
    if filters.variety:
        plain &= ~crowded(model.item_kinds, lists.items)
    for at in np.flatnonzero(~plain).tolist():
        query = scorer.visitor(None if rows[at] < 0 else rows.item(at))
        items, scores = arrange(model, query, n, selection, hidden[at] if hidden else NO_ITEMS)
        lists.items[at, : len(items)], lists.scores[at, : len(items)] = items, scores
        lists.bases[at] = query.basis
    return lists


def _empty_lists(customers: int, n: int) -> Lists:
    shape = customers, n
    return Lists(
        np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32), np.empty(customers, object)
    )


def _tables(
    model: Model,
    customers: Iterable[str] | None,
    n: int,
    sent: Paths,
    wide: bool,
    filters: Filters,
    progress: Progress,
) -> Iterator[pa.Table]:
    check_page(n)
    n = min(n, len(model.item_ids))
    selection, catalog = select(model, filters), _catalog(model)
    ids, keys, rows = _recipients(model, customers)
    already = _already_sent(model, [sent] if isinstance(sent, Path | str) else sent)
    total, step = max(len(ids), 1), max(_ROWS_AT_ONCE // n, 1)
    for first in range(0, total, step):
        progress("Recommending", first / total)
        part = slice(first, first + step)
        hidden = [already.get(key, NO_ITEMS) for key in keys[part]] if already else None
        lists, arms = _lists_by_arm(model, keys[part], rows[part], n, selection, hidden)
        texts = {"customer_id": ids[part], "basis": lists.bases} | ({"arm": arms} if running(model) else {})
        about = {name: pa.array(column, pa.string()) for name, column in texts.items()}
        yield (_row_for_each_customer if wide else _row_for_each_item)(about, lists, catalog)


def _lists_by_arm(
    model: Model, keys: list[str], rows: Integers, n: int, selection: Selection, hidden: list[Integers] | None
) -> tuple[Lists, list[str]]:
    """`lists_of`, with each customer served from their arm of a running experiment, and those arms."""
    if not (experiment := running(model)):
        return lists_of(model, rows, n, selection, hidden), []
    lists, numbers = _empty_lists(len(rows), n), experiment.arm_numbers(keys)
    for number, arm in enumerate(experiment.arms):
        own = np.flatnonzero(numbers == number)
        found = lists_of(ARMS[arm](model), rows[own], n, selection, hidden and [hidden[at] for at in own])
        lists.items[own], lists.scores[own], lists.bases[own] = found
    return lists, [experiment.arms[number] for number in numbers]


def _recipients(model: Model, customers: Iterable[str] | None) -> tuple[list[str], list[str], Integers]:
    """The ID, the normalised ID and the row of each distinct customer. An empty ID names nobody."""
    if customers is None:
        return model.customer_ids.tolist(), model.customer_keys.tolist(), np.arange(len(model.customer_ids))
    ids: dict[str, str] = {}
    for raw_id in listed(customers):
        if key := _key(model, raw_id):
            ids.setdefault(key, raw_id)
    rows = [-1 if row is None else row for row in map(model.find_customer, ids.values())]
    return list(ids.values()), list(ids), np.array(rows, np.int64)


def _already_sent(model: Model, paths: Iterable[Path | str]) -> dict[str | None, Integers]:
    sent: dict[str | None, set[int]] = {}
    key_of = cache(partial(_key, model))
    rows_of = cache(lambda item: find_loosely(model, [item]).tolist())
    for path in paths:
        for customer, item in read_sent(Path(path)):
            sent.setdefault(key_of(customer), set()).update(rows_of(item))
    return {key: np.fromiter(items, np.int32) for key, items in sent.items()}


def _key(model: Model, raw_id: str) -> str | None:
    return normalize(raw_id, model.phone_region.item() or None)


def _catalog(model: Model) -> dict[str, pa.Array]:
    """Each item's ID, and those of its details that the model has for any item."""
    texts = {"title": list(model.titles), "link": list(model.links), "image": list(model.images)}
    columns = {name: pa.array(column, pa.string()) for name, column in texts.items() if any(column)}
    if not np.isnan(model.item_prices).all():
        columns["price"] = pa.array(map(price_of, model.item_prices.tolist()), pa.float64())
    return {"item_id": pa.array(model.item_ids.tolist(), pa.string())} | columns


def _row_for_each_item(about: dict[str, pa.Array], lists: Lists, catalog: dict[str, pa.Array]) -> pa.Table:
    rows, places = np.nonzero(lists.items >= 0)
    columns = {name: column.take(rows) for name, column in about.items()}
    columns |= {name: column.take(lists.items[rows, places]) for name, column in catalog.items()}
    first = {
        "customer_id": columns["customer_id"],
        "rank": places + 1,
        "item_id": columns["item_id"],
        "score": lists.scores[rows, places],
        "basis": columns["basis"],
    }
    return pa.table(first | columns)


def _row_for_each_customer(
    about: dict[str, pa.Array], lists: Lists, catalog: dict[str, pa.Array]
) -> pa.Table:
    columns = dict(about)
    for rank, items in enumerate(lists.items.T, 1):
        shown = pa.array(items, mask=items < 0)
        columns |= {f"{name}_{rank}": column.take(shown) for name, column in catalog.items()}
    return pa.table(columns).filter(lists.items[:, 0] >= 0)
