"""The `/v1` routes. Each is a Python function, and takes that function's parameters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from store_agent.forget import forget
from store_agent.http.live import LiveModel
from store_agent.http.parameters import Id, Ids, ManyIds, Operation, count, offset
from store_agent.http.replies import Forgotten, Rating, Ratings
from store_agent.model.contents import Model
from store_agent.ratings.predicting import predict_ratings
from store_agent.recommending.audiences import audience
from store_agent.recommending.everyone import recommend_all
from store_agent.recommending.exporting import export_factors, export_implicit
from store_agent.recommending.options import NO_FILTERS, Filters, Side
from store_agent.recommending.recommend import (
    bought_together,
    buy_again,
    new_items,
    recommend,
    similar_items,
    trending,
)
from store_agent.recommending.rerank import rerank
from store_agent.recommending.search import search
from store_agent.recommending.why import explain


def _ratings(model: Model, customer: str | None, items: Sequence[str]) -> Ratings:
    """Predict the rating that a customer would give each item."""
    ratings = predict_ratings(model, [customer or ""] * len(items), items)
    return Ratings(list(map(Rating, items, ratings.round(3).tolist())))


QUESTIONS = {
    "/v1/recommendations": Operation("Recommend", recommend),
    "/v1/similar": Operation("Similar", similar_items),
    "/v1/together": Operation("Together", bought_together),
    "/v1/again": Operation("Again", buy_again),
    "/v1/trending": Operation("Trending", trending),
    "/v1/new": Operation("New", new_items),
    "/v1/search": Operation("Search", search, query=Id),
    "/v1/ratings": Operation("PredictRatings", _ratings),
    "/v1/why": Operation("Why", explain),
    "/v1/rerank": Operation("Rerank", rerank),
}
CUSTOMER_LISTS = {"/v1/audience": Operation("FindAudience", audience, n=count(10_000), offset=offset(2**31))}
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
