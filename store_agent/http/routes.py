"""The `/v1` routes. Each is a Python function, and takes that function's parameters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

import store_agent as api
from store_agent.forget import forget
from store_agent.http.live import LiveModel
from store_agent.http.parameters import Id, Ids, ManyIds, Operation, count, offset
from store_agent.http.replies import Forgotten
from store_agent.model.contents import Model
from store_agent.ratings.predicting import rate_items
from store_agent.recommending.everyone import recommend_all
from store_agent.recommending.exporting import export_factors, export_implicit
from store_agent.recommending.options import NO_FILTERS, Filters, Side

QUESTIONS = {
    "/v1/recommendations": Operation("Recommend", api.recommend),
    "/v1/similar": Operation("Similar", api.similar_items),
    "/v1/together": Operation("Together", api.bought_together),
    "/v1/again": Operation("Again", api.buy_again),
    "/v1/trending": Operation("Trending", api.trending),
    "/v1/new": Operation("New", api.new_items),
    "/v1/search": Operation("Search", api.search, query=Id),
    "/v1/ratings": Operation("PredictRatings", rate_items),
    "/v1/why": Operation("Why", api.explain),
    "/v1/rerank": Operation("Rerank", api.rerank),
}
CUSTOMER_LISTS = {
    "/v1/audience": Operation("FindAudience", api.audience, n=count(10_000), offset=offset(2**31))
}
"""These name customers, so they need a token, as exports do."""


def _recommendations(
    model: Model,
    folder: Path,
    n: int = 10,
    customers: ManyIds | None = None,
    wide: bool = False,
    format: Literal["csv", "parquet"] = "csv",
    verbatim: bool = False,
    filters: Filters = NO_FILTERS,
) -> None:
    """Download the recommendations of every customer, or of those listed."""
    out = folder / f"recommendations.{format}"
    recommend_all(model, out, n, customers=customers, wide=wide, filters=filters, verbatim=verbatim)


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


def _forget(live: LiveModel, customers: Sequence[str]) -> Forgotten:
    """Erase customers from the model and the agent's state, and keep them out of later uploads."""
    return Forgotten(forget(live.state, customers, live.path))


FORGET = Operation("Forget", _forget, customers=Annotated[Ids, Field(min_length=1)])
