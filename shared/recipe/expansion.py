"""Algorithm 1 of the paper: factorise `[purchases | browsing]`, and drop the columns of browsing."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors, Flags
from shared.factorization import Block, Cells, factorize
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Engine, Preset, Signal, TrainOptions
from shared.recipe.score_features import Profiles

ITERATIONS = 10
GROWTH = 0.7
"""A row's ridge grows as this power of its number of cells (Rendle et al., RecSys 2022)."""
CUSTOMER_PADDING, COLUMN_PADDING = 2, 3
"""Added to those numbers, so that the rows about which least is known are shrunk the most."""


@dataclass(frozen=True)
class Expansion:
    """How purchases become factors. Without `terms` it is the store-only model."""

    options: TrainOptions
    seed: int
    terms: dict[Signal, Cells] = field(default_factory=dict)
    """Customers by terms, for each signal that has any."""
    profiles: dict[Signal, Profiles] = field(default_factory=dict)
    """What each of those signals adds to a customer's profile. It is zero for the unmatched."""

    @property
    def plain(self) -> bool:
        """Whether the factors are delivered as they are: the paper's, or those that give probabilities."""
        return self.options.preset == Preset.PAPER or self.options.engine == Engine.BAYES

    @property
    def by_frequency(self) -> bool:
        """Whether each row and column has a ridge of its own, which only our solver can do."""
        return self.options.engine == Engine.ALS and not self.plain

    def profile(self, settings: Settings) -> Profiles | None:
        used = [self.profiles[signal] for signal in settings.signals]
        if not used:
            return None
        return Profiles(np.sum([p.places for p in used], axis=0), np.sum([p.activity for p in used], axis=0))

    def embed(self, purchases: csr_array, settings: Settings, kept: Flags | None) -> tuple[Factors, Factors]:
        """Customer and item factors. In a trial, `kept` says which of all purchases these are."""
        bought = Cells(purchases)
        alpha = self._alpha(bought, settings)
        ridge = alpha * settings.regularization
        load, buyers = purchases.sum(axis=1) + CUSTOMER_PADDING, purchases.sum(axis=0) + COLUMN_PADDING
        if not self.by_frequency:
            ridge *= float(load.mean() * buyers.mean()) ** (GROWTH / 2)

        blocks = []
        for signal, weight in settings.signals.items():
            cells = self.terms[signal]
            if self.options.preset == Preset.PAPER:
                blocks.append(Block(cells, alpha, ridge))
                continue
            # How many purchases one cell of this signal is worth.
            worth = weight * purchases.nnz * float(cells.rows.mean()) / cells.by_row.nnz
            growth = (np.diff(cells.by_column.indptr) + COLUMN_PADDING) ** GROWTH if self.by_frequency else 1
            own_alpha = self._alpha(cells, settings)
            blocks.append(Block(cells, own_alpha, ridge * worth * growth, worth * alpha / own_alpha))
            load = load + worth * np.diff(cells.by_row.indptr)

        return factorize(
            bought,
            factors=self.options.factors,
            alpha=alpha,
            regularization=ridge,
            iterations=ITERATIONS,
            blocks=blocks,
            engine=self.options.engine,
            seed=self.seed,
            row_regularization=ridge * load**GROWTH if self.by_frequency else None,
            column_regularization=ridge * buyers**GROWTH if self.by_frequency else None,
        )

    def _alpha(self, cells: Cells, settings: Settings) -> float:
        """The weight of a cell at which all cells together weigh `confidence` times all blanks."""
        if self.options.engine == Engine.BAYES:  # It draws as many blanks as there are cells.
            return 1.0
        return 1 + settings.confidence * int(cells.rows.sum()) * cells.shape[1] / max(cells.by_row.nnz, 1)
