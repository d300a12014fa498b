"""The factors, for other tools."""

from pathlib import Path

import pyarrow as pa

from shared.errors import InputError, StateError
from shared.storage.files import replacing
from store_agent.model.contents import Model
from store_agent.model.file import count_customers
from store_agent.recommending.options import Side
from store_agent.recommending.writing import Written, write_table


def export_factors(model: Model, out: Path | str, side: Side = Side.ITEMS) -> Written:
    """Write `id` and a fixed-length float32 `vector` to Parquet, with the catalog's columns for items.

    Index the vectors by inner product: cosine would undo their biases.
    """
    if Path(out).suffix.lower() != ".parquet":
        raise InputError("The output file's name must end in .parquet.")
    ids, factors, details = model.customer_ids, model.customer_factors, {}
    if Side(side) is Side.ITEMS:
        ids, factors = model.item_ids, model.item_factors
        details = {
            "title": list(model.titles),
            "link": list(model.links),
            "category": pa.array(model.category_names.tolist()).take(model.item_categories),
            "available": model.item_available,
        }
    vectors = pa.FixedSizeListArray.from_arrays(factors.ravel(), factors.shape[1])
    table = pa.table({"id": pa.array(ids.tolist(), pa.string()), "vector": vectors} | details)
    return write_table(Path(out), iter([table]))


def export_implicit(model: Model, out: Path | str) -> None:
    """Write `model.to_implicit()` for `implicit.cpu.als.AlternatingLeastSquares.load`."""
    if Path(out).suffix != ".npz":
        raise InputError("The output file's name must end in .npz, or implicit will not find it.")
    if _holds_a_model(Path(out)):
        raise InputError(f"{out} is a Sidelight model. Name another output file.")
    with replacing(Path(out)) as file:
        model.to_implicit().save(file)


def _holds_a_model(path: Path) -> bool:
    try:
        count_customers(path)
    except StateError:
        return False
    return True
