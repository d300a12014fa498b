"""What a caller may ask. Each class checks a request, documents it, and calls one Python function."""

from abc import abstractmethod
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from store_agent.http.options import MAX_FILTER_IDS, MAX_ID_LENGTH, MAX_ITEMS, MAX_OFFSET
from store_agent.model.contents import Model
from store_agent.recommending.answers import Explanation, Ranking
from store_agent.recommending.everyone import recommend_all
from store_agent.recommending.exporting import export_factors, export_implicit
from store_agent.recommending.options import Filters, SearchOptions, Side
from store_agent.recommending.recommend import recommend
from store_agent.recommending.rerank import MAX_RESULTS, rerank
from store_agent.recommending.similar import similar_items
from store_agent.recommending.why import explain

# To JSON Schema, 10.0 is an integer.
_WHOLE = BeforeValidator(
    lambda value: int(value) if isinstance(value, float) and value.is_integer() else value
)

Id = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
Ids = Annotated[tuple[Id, ...], Field(max_length=MAX_ITEMS, fail_fast=True)]
FilterIds = Annotated[tuple[Id, ...], Field(max_length=MAX_FILTER_IDS, fail_fast=True)]
Count = Annotated[int, Field(ge=1, le=MAX_ITEMS, description="How many items."), _WHOLE]
Offset = Annotated[
    int, Field(ge=0, le=MAX_OFFSET, description="The `next_offset` of the page before."), _WHOLE
]
Customer = Annotated[Id | None, Field(description="The store's own ID, in any spelling.")]
Basket = Annotated[Ids, Field(description="Items chosen since training.")]


class Asked(BaseModel):
    # A misspelt filter must not pass in silence.
    model_config = ConfigDict(extra="forbid")


class Question(Asked):
    @abstractmethod
    def answer(self, model: Model) -> Ranking | Explanation: ...


class Export(Asked):
    @abstractmethod
    def write(self, model: Model, folder: Path) -> Path: ...


class Filtered(Asked):
    repeats: bool = Field(False, description="Also show items already bought.")
    allow: FilterIds | None = Field(None, description="Show only these items. An empty list allows none.")
    deny: FilterIds = Field((), description="Never show these items.")
    category: Ids | None = Field(None, description="Show only these categories.")
    deny_category: Ids = Field((), description="Never show these categories.")

    def filters(self) -> Filters:
        return Filters(self.repeats, self.allow, self.deny, self.category, self.deny_category)


class Recommend(Filtered, Question):
    """Recommend items to a customer, for a basket, or to an anonymous visitor."""

    customer: Customer = None
    n: Count = 10
    offset: Offset = 0
    basket: Basket = ()
    referrer: Id | None = Field(None, description="The URL, host or campaign that a visitor came from.")

    def answer(self, model: Model) -> Ranking:
        return recommend(
            model,
            self.customer,
            self.n,
            offset=self.offset,
            basket=self.basket,
            referrer=self.referrer,
            filters=self.filters(),
        )


class Similar(Filtered, Question):
    """List the items most like a given one."""

    item: Id
    n: Count = 10
    offset: Offset = 0

    def answer(self, model: Model) -> Ranking:
        return similar_items(model, self.item, self.n, offset=self.offset, filters=self.filters())


class Why(Question):
    """List the customer's purchases that add most to an item's score."""

    item: Id
    customer: Customer = None
    n: Count = 3
    basket: Basket = ()

    def answer(self, model: Model) -> Explanation:
        return explain(model, self.customer, self.item, self.n, basket=self.basket)


def _setting(name: str, most: float | None = 1) -> Any:
    (setting,) = (field for field in fields(SearchOptions) if field.name == name)
    return Field(setting.default, ge=0, le=most, description=setting.metadata["help"])


class Rerank(Question):
    """Reorder the results of the shop's search engine for one visitor."""

    results: tuple[Id, ...] = Field(
        max_length=MAX_RESULTS, fail_fast=True, description="In the engine's order."
    )
    customer: Customer = None
    session: Ids = Field((), description="Items seen in this visit.")
    clicked: Ids = Field((), description="Results that were clicked.")
    rejected: Ids = Field((), description="Results that were rejected.")
    chosen: Ids = Field((), description="Items picked in earlier searches.")
    personal: float = _setting("personal")
    recency: float = _setting("recency")
    half_life_days: float = _setting("half_life_days", most=None)
    promote: float = _setting("promote")
    diversity: float = _setting("diversity")

    def answer(self, model: Model) -> Ranking:
        return rerank(
            model,
            self.results,
            self.customer,
            session=self.session,
            clicked=self.clicked,
            rejected=self.rejected,
            chosen=self.chosen,
            options=SearchOptions(
                self.personal, self.recency, self.half_life_days, self.promote, self.diversity
            ),
        )


class ExportRecommendations(Filtered, Export):
    """Download every customer's recommendations."""

    n: Annotated[int, Field(ge=1, le=100, description="How many items for each customer."), _WHOLE] = 10
    format: Literal["csv", "parquet"] = "csv"
    verbatim: bool = Field(False, description="Do not guard CSV cells against formulas.")

    def write(self, model: Model, folder: Path) -> Path:
        out = folder / f"recommendations.{self.format}"
        recommend_all(model, out, self.n, filters=self.filters(), verbatim=self.verbatim)
        return out


class ExportFactors(Export):
    """Download IDs and vectors as Parquet, for a vector database."""

    side: Literal["items", "customers"] = "items"

    def write(self, model: Model, folder: Path) -> Path:
        out = folder / f"{self.side}.parquet"
        export_factors(model, out, Side(self.side))
        return out


class ExportImplicit(Export):
    """Download a file that the `implicit` library loads as an ALS model."""

    def write(self, model: Model, folder: Path) -> Path:
        out = folder / "implicit.npz"
        export_implicit(model, out)
        return out


class Forget(Asked):
    """Erase customers from the model and the agent's state, and keep them out of later uploads."""

    customers: Ids = Field(min_length=1)


QUESTIONS: dict[str, type[Question]] = {
    "/v1/recommendations": Recommend,
    "/v1/similar": Similar,
    "/v1/why": Why,
    "/v1/rerank": Rerank,
}
EXPORTS: dict[str, type[Export]] = {
    "/v1/exports/recommendations": ExportRecommendations,
    "/v1/exports/factors": ExportFactors,
    "/v1/exports/implicit": ExportImplicit,
}
FORGET = "/v1/forget"
