"""What a store can tell `train` and `update` about its search."""

from dataclasses import dataclass
from pathlib import Path

from shared.options import option


@dataclass(frozen=True)
class SearchSetup:
    """Each setting stays in the model, through later runs, until it is given again."""

    language: str | None = option(None, "The catalog's language, such as german or de. At first English.")
    search_log: Path | None = option(None, "The shop's own searches, from which to learn related ones.")
