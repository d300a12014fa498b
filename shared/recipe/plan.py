"""What a job's preset and engine mean. No other module of the recipe looks at them."""

from dataclasses import dataclass
from typing import Self

from scipy.sparse import csr_array

from shared.factorization.options import Engine
from shared.recipe.options import Method, Preset, TrainOptions


@dataclass(frozen=True)
class Plan:
    """How one job trains."""

    factors: int
    engine: Engine
    trials: int
    seed: int
    follows_paper: bool
    """Whether browsing is always used, within the paper's support limits, and weighs as purchases do."""
    is_bayesian: bool
    """Whether the engine infers its own ridge and confidence, and returns two columns of biases."""
    blends: bool
    """Whether the factors are blended. The paper's are not, nor those whose scores are log-odds."""
    ridge_per_row: bool
    """Whether each row and column has a ridge of its own, which only our solver can do."""
    weighs_signals: bool
    """Whether the size of a signal's weight matters. Imputation reads only whether it is zero."""

    @classmethod
    def of(cls, options: TrainOptions, purchases: csr_array, seed: int) -> Self:
        """The plan for a store's options and purchases."""
        paper, bayesian = options.preset == Preset.PAPER, options.engine == Engine.BAYES
        return cls(
            factors=options.sized_for(purchases).factors,
            engine=options.engine,
            trials=options.trials,
            seed=seed,
            follows_paper=paper,
            is_bayesian=bayesian,
            blends=not paper and not bayesian,
            ridge_per_row=not paper and options.engine == Engine.ALS,
            weighs_signals=options.method == Method.EXPAND,
        )
