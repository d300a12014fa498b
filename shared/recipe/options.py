"""What a store may ask for in a training job, and what its preset and engine then mean."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Self

from shared.factorization.options import EXTRA_COLUMNS as EXTRA_COLUMNS
from shared.factorization.options import Engine as Engine
from shared.options import option

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DEFAULT_FACTORS, DENSE_FACTORS = 64, 128
DENSE_PURCHASES = 15
"""Purchases for each customer or item, from which there is enough data for more factors to help."""
DEFAULT_TRIALS = 5


class Signal(StrEnum):
    """A kind of term that a collator logs."""

    HOST = "host"
    QUERY = "query"
    TOPIC = "topic"


class Method(StrEnum):
    """How browsing enters the factorisation: the paper's Algorithm 1 or Algorithm 2."""

    EXPAND = "expand"
    IMPUTE = "impute"


class Imputation(StrEnum):
    """The paper's four ways to choose the item that a term stands for."""

    PROBS_ALL = "probs-all"
    PROBS_LAST = "probs-last"
    NO_PROB_ALL = "no-prob-all"
    NO_PROB_LAST = "no-prob-last"


class Preset(StrEnum):
    """Our tuned recipe, or the paper's plain algorithms."""

    TUNED = "tuned"
    PAPER = "paper"


@dataclass(frozen=True)
class TrainOptions:
    """The options of a training job. The defaults suit every store."""

    method: Method = option(Method.EXPAND, "Add browsing as columns, or as imputed purchases.")
    imputation: Imputation = option(Imputation.PROBS_ALL, "The imputation function of --method impute.")
    engine: Engine = option(Engine.ALS, "The solver.")
    preset: Preset = option(Preset.TUNED, "'paper' runs the paper's plain algorithms and support limits.")
    factors: int = option(
        0, f"Latent factors; 0 means {DEFAULT_FACTORS}, or {DENSE_FACTORS} for dense orders."
    )
    signal: tuple[Signal, ...] = option(tuple(Signal), "Use only this signal. Repeat for several.")
    trials: int = option(DEFAULT_TRIALS, "Settings that tuning tries without browsing, and again with it.")

    def sized_for(self, purchases: csr_array, most: int = DENSE_FACTORS) -> Self:
        """The same options, with a number of factors if none was asked for."""
        dense = purchases.nnz >= DENSE_PURCHASES * sum(purchases.shape)
        return replace(self, factors=self.factors or min(DENSE_FACTORS if dense else DEFAULT_FACTORS, most))

    @property
    def needs_times(self) -> bool:
        """Whether the job reads purchase times and people's own timelines."""
        last = (Imputation.PROBS_LAST, Imputation.NO_PROB_LAST)
        return self.method == Method.IMPUTE and self.imputation in last


@dataclass(frozen=True)
class Plan:
    """How one job trains. No other module of the recipe looks at the preset, or compares engines."""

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
