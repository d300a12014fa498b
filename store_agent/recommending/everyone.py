"""Recommendations for every customer, as a table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from shared.progress import Progress, silent
from store_agent.model.contents import Model
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import check_page
from store_agent.recommending.filtering import allowed_items
from store_agent.recommending.options import NO_FILTERS, Filters
from store_agent.recommending.writing import Written, write_table

_ROWS_AT_ONCE = 250_000


def recommend_all(
    model: Model,
    out: Path | str,
    n: int = 10,
    *,
    filters: Filters = NO_FILTERS,
    verbatim: bool = False,
    progress: Progress = silent,
) -> Written:
    """Write what `recommend` gives each customer to a `.csv` or `.parquet` file, one row for each item.

    `verbatim` leaves CSV cells as they are, even those that a spreadsheet would run as formulas.
    """
    check_page(n)
    tables = _tables(model, min(n, len(model.item_ids)), filters, progress)
    return write_table(Path(out), tables, verbatim=verbatim)


def _tables(model: Model, n: int, filters: Filters, progress: Progress) -> Iterator[pa.Table]:
    allowed = allowed_items(model, filters)
    customer_ids, item_ids = (
        pa.array(ids.tolist(), pa.string()) for ids in (model.customer_ids, model.item_ids)
    )
    catalog = {"title": list(model.titles), "link": list(model.links)}
    details = {name: pa.array(texts) for name, texts in catalog.items() if any(texts)}
    total, step = len(customer_ids), max(_ROWS_AT_ONCE // n, 1)
    for first in range(0, max(total, 1), step):
        progress("Recommending", first / max(total, 1))
        customers = np.arange(first, min(first + step, total))
        items, scores, personal = scorer_of(model).top_of_each(customers, n, allowed, filters.repeats)
        rows, places = np.nonzero(items >= 0)
        shown = items[rows, places]
        yield pa.table(
            {
                "customer_id": customer_ids.take(customers[rows]),
                "rank": places + 1,
                "item_id": item_ids.take(shown),
                "score": scores[rows, places],
                "basis": pa.array(["popular", "customer"]).take(personal[rows].astype(np.int8)),
            }
            | {name: texts.take(shown) for name, texts in details.items()}
        )
