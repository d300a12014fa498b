"""The `/v1` routes. Each is a Python function, and takes that function's parameters."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from store_agent.http.parameters import Ids, Operation, count
from store_agent.http.replies import Forgotten
from store_agent.model.contents import Model
from store_agent.recommending.everyone import recommend_all
from store_agent.recommending.exporting import export_factors, export_implicit
from store_agent.recommending.options import NO_FILTERS, Filters, Side
from store_agent.recommending.recommend import recommend, similar_items
from store_agent.recommending.rerank import rerank
from store_agent.recommending.why import explain

Eraser = Callable[[Sequence[str]], int]
"""Erases customers from the agent's state and from the model file; returns how many that held."""

QUESTIONS = {
    "/v1/recommendations": Operation("Recommend", recommend),
    "/v1/similar": Operation("Similar", similar_items),
    "/v1/why": Operation("Why", explain),
    "/v1/rerank": Operation("Rerank", rerank),
}


def _recommendations(
    model: Model,
    folder: Path,
    n: int = 10,
    format: Literal["csv", "parquet"] = "csv",
    verbatim: bool = False,
    filters: Filters = NO_FILTERS,
) -> None:
    """Download every customer's recommendations."""
    recommend_all(model, folder / f"recommendations.{format}", n, filters=filters, verbatim=verbatim)


def _factors(model: Model, folder: Path, side: Literal["items", "customers"] = "items") -> None:
    """Download IDs and vectors as Parquet, for a vector database."""
    export_factors(model, folder / f"{side}.parquet", Side(side))


def _implicit(model: Model, folder: Path) -> None:
    """Download a file that the `implicit` library loads as an ALS model."""
    export_implicit(model, folder / "implicit.npz")


EXPORTS = {
    "/v1/exports/recommendations": Operation("ExportRecommendations", _recommendations, n=count(100)),
    "/v1/exports/factors": Operation("ExportFactors", _factors),
    "/v1/exports/implicit": Operation("ExportImplicit", _implicit),
}
"""Each writes one file into the folder that it is given."""


def _forget(erase: Eraser, customers: Sequence[str]) -> Forgotten:
    """Erase customers from the model and the agent's state, and keep them out of later uploads."""
    return Forgotten(erase(customers))


FORGET = Operation("Forget", _forget, customers=Annotated[Ids, Field(min_length=1)])
