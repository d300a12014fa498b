"""The names from `shared` that belong to the store's API."""

from shared.errors import SidelightError
from shared.recipe.options import TrainOptions

__all__ = ["SidelightError", "TrainOptions"]
