"""The store's side: orders -> partnership -> model -> recommendations and evaluation."""

from typing import TYPE_CHECKING

from shared.exports import on_demand

if TYPE_CHECKING:
    from shared.errors import SidelightError as SidelightError
    from shared.recipe.options import TrainOptions as TrainOptions
    from store_agent.agent import Agent as Agent
    from store_agent.evaluation.options import EvaluationOptions as EvaluationOptions
    from store_agent.http.server import serve as serve
    from store_agent.model.contents import Model as Model
    from store_agent.model.erasing import erase_customers as erase_customers
    from store_agent.model.file import load_model as load_model
    from store_agent.orders.history import Orders as Orders
    from store_agent.orders.inspection import inspect as inspect
    from store_agent.orders.matrix import Matrix as Matrix
    from store_agent.orders.options import OrderOptions as OrderOptions
    from store_agent.orders.reading import read_orders as read_orders
    from store_agent.partnership.refusals import RefusedError as RefusedError
    from store_agent.recommending.everyone import recommend_all as recommend_all
    from store_agent.recommending.exporting import export_factors as export_factors
    from store_agent.recommending.exporting import export_implicit as export_implicit
    from store_agent.recommending.options import Filters as Filters
    from store_agent.recommending.options import SearchOptions as SearchOptions
    from store_agent.recommending.recommend import recommend as recommend
    from store_agent.recommending.search import rerank as rerank
    from store_agent.recommending.similar import similar_items as similar_items
    from store_agent.recommending.why import explain as explain
else:
    __getattr__ = on_demand(
        __name__,
        {
            "Agent": "store_agent.agent",
            "EvaluationOptions": "store_agent.evaluation.options",
            "Filters": "store_agent.recommending.options",
            "Matrix": "store_agent.orders.matrix",
            "Model": "store_agent.model.contents",
            "OrderOptions": "store_agent.orders.options",
            "Orders": "store_agent.orders.history",
            "RefusedError": "store_agent.partnership.refusals",
            "SearchOptions": "store_agent.recommending.options",
            "SidelightError": "shared.errors",
            "TrainOptions": "shared.recipe.options",
            "erase_customers": "store_agent.model.erasing",
            "explain": "store_agent.recommending.why",
            "export_factors": "store_agent.recommending.exporting",
            "export_implicit": "store_agent.recommending.exporting",
            "inspect": "store_agent.orders.inspection",
            "load_model": "store_agent.model.file",
            "read_orders": "store_agent.orders.reading",
            "recommend": "store_agent.recommending.recommend",
            "recommend_all": "store_agent.recommending.everyone",
            "rerank": "store_agent.recommending.search",
            "serve": "store_agent.http.server",
            "similar_items": "store_agent.recommending.similar",
        },
    )
