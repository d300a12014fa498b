"""Trains Sidelight's models for a test, by the steps that `train` takes."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from shared.progress import Progress, silent
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Preset, TrainOptions
from store_agent.evaluation.ranks import DotProducts, Recommender, Served
from store_agent.model.contents import Model
from store_agent.orders.history import Orders
from store_agent.partnership.delivery import Delivery
from store_agent.ranking.training import weights_of
from store_agent.training import Fit, assemble_model, fit_alone, joined_fit


class RunJob(Protocol):
    """Trains factors at the collator, as `store_agent.Agent.fit` does."""

    def __call__(
        self,
        orders: Orders,
        options: TrainOptions,
        *,
        settings: Settings | None = None,
        placebo: bool = False,
        before: float | None = None,
        progress: Progress = silent,
    ) -> Delivery: ...


@dataclass(frozen=True)
class Contestant:
    """A trained model, and the settings of its factors."""

    model: Model
    settings: Settings
    by_date: bool

    def recommender(self, repeats: bool = False) -> Recommender:
        """The lists that shoppers would see or, in the paper's test, the factors alone."""
        if self.by_date:
            return Served(self.model, repeats)
        return DotProducts(self.model.customer_factors, self.model.item_factors)


@dataclass
class Trainer:
    """Trains for one test, and keeps the collator's deliveries. A model `like` another reuses its tuning."""

    run_job: RunJob | None
    options: TrainOptions
    cut: int | None
    deliveries: list[Delivery] = field(default_factory=list)

    def alone(self, orders: Orders, progress: Progress, like: Contestant | None = None) -> Contestant:
        """Without browsing. As a rival it keeps the default preset and engine, so that it is not weak."""
        given = self.options
        options = TrainOptions(factors=given.factors, trials=given.trials) if self.run_job else given
        fit = fit_alone(orders, options, like.settings if like else None, progress)
        return self._assemble(orders, fit, options, like, progress)

    def joined(
        self, orders: Orders, progress: Progress, like: Contestant | None = None, *, placebo: bool = False
    ) -> Contestant:
        """With the collator's factors."""

        def job(
            part: Orders, options: TrainOptions, settings: Settings | None, before: int | None
        ) -> Delivery:
            assert self.run_job
            self.deliveries.append(
                self.run_job(
                    part, options, settings=settings, placebo=placebo, before=before, progress=progress
                )
            )
            return self.deliveries[-1]

        got = job(orders, self.options, like.settings if like else None, self.cut)
        fit = joined_fit(got, orders, self.options, job)
        return self._assemble(orders, fit, self.options, like, progress)

    def _assemble(
        self, orders: Orders, fit: Fit, options: TrainOptions, like: Contestant | None, progress: Progress
    ) -> Contestant:
        if self.cut is None:  # the paper's test needs no ranker, and its preset trains none
            options = replace(options, preset=Preset.PAPER)
        model = assemble_model(orders, fit, options, weights_of(like.model) if like else None, progress)
        return Contestant(model, fit.settings, by_date=self.cut is not None)
