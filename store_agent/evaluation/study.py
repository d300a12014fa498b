"""The evaluation: hide purchases, train every model on the rest, and compare them."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any, Protocol, TypeVar

import numpy as np

from shared import conditions
from shared.arrays import Floats, Integers
from shared.progress import Progress, silent
from shared.recipe.holdout import NO_ITEM, Listed
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import TrainOptions
from shared.recipe.training import Trained, train_alone
from shared.wire.traffic import Traffic
from store_agent.evaluation.baselines import BASELINES
from store_agent.evaluation.curves import sweep
from store_agent.evaluation.metrics import (
    BUYER_BANDS,
    PURCHASE_BANDS,
    Bootstrap,
    break_down,
    estimate,
    gain,
    measure,
)
from store_agent.evaluation.options import EvaluationOptions
from store_agent.evaluation.ranks import DotProducts, rank_among_sold
from store_agent.evaluation.results import (
    ALONE,
    JOINED,
    PLACEBO,
    Counts,
    Curves,
    Evaluation,
    Exchange,
    ModelResult,
    Sample,
)
from store_agent.evaluation.split import Questions, Split, buyers, sold_only, split
from store_agent.evaluation.verdict import judge
from store_agent.orders.history import Orders
from store_agent.partnership.delivery import Delivery

Theirs = TypeVar("Theirs")
Ours = TypeVar("Ours")

SAMPLES, ITEMS_SHOWN = 3, 5
LABELS = {
    JOINED: "With browsing",
    PLACEBO: "Shuffled browsing",
    ALONE: "Orders only, tuned",
    **{name: baseline.label for name, baseline in BASELINES.items()},
}


class Fit(Protocol):
    """Trains one model at the collator, as `store_agent.Agent.fit` does."""

    def __call__(
        self,
        orders: Orders,
        options: TrainOptions,
        *,
        settings: Settings | None = None,
        placebo: bool = False,
        progress: Progress = silent,
    ) -> Delivery: ...


def evaluate(
    orders: Orders,
    fit: Fit,
    options: TrainOptions,
    evaluation: EvaluationOptions,
    *,
    progress: Progress = silent,
) -> Evaluation:
    """Measure what browsing adds to a store's recommendations."""
    # 1. Hide the test purchases. Every model is built from `known`, or from a part of it.
    test = split(orders, evaluation)
    visible, seed, k = test.visible, evaluation.seed, evaluation.k
    known, sold = sold_only(visible)

    # 2. Train the collator's two models, and the store's own meanwhile. The store's tuned model starts once
    #    the collator has accepted the options. Whatever the job's preset or engine, it is the store's best:
    #    a weak one would inflate the gain.
    own_options = TrainOptions(factors=options.factors, trials=options.trials)
    answers: dict[str, Listed] = {}
    settings: dict[str, dict[str, Any]] = {}

    def run_baselines(report: Progress) -> None:
        for done, (name, baseline) in enumerate(BASELINES.items()):
            report("Running the classic baselines", done / len(BASELINES))
            value = baseline.tune(known.purchases, seed)
            answers[name] = rank_among_sold(
                baseline.train(known.purchases, value, seed), sold, test.questions, k
            )
            settings[name] = {baseline.setting: value} if baseline.setting else {}

    joined, _ = run_concurrently(
        lambda: fit(known, options, progress=_about(JOINED, progress)),
        run_baselines,
        progress,
    )
    placebo, alone = run_concurrently(
        lambda: fit(known, options, placebo=True, progress=_about(PLACEBO, progress)),
        lambda report: train_alone(known.purchases, own_options, seed=seed, progress=_about(ALONE, report)),
        progress,
    )
    jobs = [joined.traffic, placebo.traffic]

    # 3. Ask the tuned models about the hidden purchases, as the classic baselines have been.
    tuned: dict[str, Delivery | Trained] = {JOINED: joined, PLACEBO: placebo, ALONE: alone}
    for name, model in tuned.items():
        answers[name] = rank_among_sold(_scorer(model), sold, test.questions, k)
        settings[name] = asdict(model.settings)

    # 4. Compare. Cold customers count only in the breakdown by purchases.
    warm = test.questions.history > 0
    headline = Split(visible, test.questions[warm])
    warm_answers = {name: Listed(a.ahead[warm], a.rivals[warm], a.lists[warm]) for name, a in answers.items()}
    models = _compare(headline, warm_answers, settings, seed)
    best = min((ALONE, *BASELINES), key=lambda name: models[name].metrics["mpr"].value)
    ranks = {name: given.percentiles for name, given in answers.items()}
    warm_ranks = {name: given.percentiles for name, given in warm_answers.items()}

    # 5. Sweep, with the settings already tuned.
    def retrain(fewer: Orders, asked: Questions) -> dict[str, Floats]:
        fewer, left = sold_only(fewer)
        delivery, own = run_concurrently(
            lambda: fit(fewer, options, settings=joined.settings),
            lambda _: train_alone(fewer.purchases, own_options, settings=alone.settings, seed=seed),
        )
        jobs.append(delivery.traffic)
        scorers = {JOINED: _scorer(delivery), ALONE: _scorer(own)}
        return {name: rank_among_sold(scorer, left, asked).percentiles for name, scorer in scorers.items()}

    curves = Curves() if evaluation.quick else sweep(headline, warm_ranks, retrain, seed, progress)

    tested, weights = len(headline.questions), joined.settings.browsing_weights()
    return Evaluation(
        created=datetime.fromtimestamp(conditions.now(), UTC).isoformat(timespec="seconds"),
        options=evaluation,
        training=asdict(options),
        verdict=judge(models, best, tested, k, browsing_used=any(weights.values())),
        notices=joined.notices,
        counts=Counts(
            customers=len(visible.customer_keys),
            items=len(visible.item_ids),
            purchases=int(visible.purchases.nnz) + len(test.questions),
            matched=joined.matched,
            test_customers=tested,
            cold_customers=len(test.questions) - tested,
        ),
        browsing_weights=weights,
        best_store_only=best,
        models=models,
        by_purchases=break_down(test.questions.history, PURCHASE_BANDS, ranks, best, seed),
        by_popularity=break_down(
            buyers(visible.purchases)[headline.questions.items], BUYER_BANDS, warm_ranks, best, seed
        ),
        curves=curves,
        samples=_draw_samples(headline, {name: warm_answers[name] for name in (JOINED, best)}, seed),
        exchange=Exchange(
            joined.release, joined.matching, joined.edition, len(jobs), options.needs_times, _total(jobs)
        ),
    )


def _compare(
    test: Split, answers: dict[str, Listed], settings: dict[str, dict[str, Any]], seed: int
) -> dict[str, ModelResult]:
    bootstrap, obvious = Bootstrap(len(test.questions), seed), answers["popularity"].lists
    figures = {
        name: measure(given, test.questions.items, obvious, test.visible.purchases, bootstrap)
        for name, given in answers.items()
    }
    return {
        name: ModelResult(
            label=LABELS[name],
            settings=settings[name],
            metrics={metric: estimate(figure) for metric, figure in own.items()},
            differences={
                metric: estimate(figures[JOINED][metric] - figure) for metric, figure in own.items()
            },
            gain=gain(figures[JOINED]["mpr"], own["mpr"]),
        )
        for name, own in figures.items()
    }


def _scorer(model: Delivery | Trained) -> DotProducts:
    return DotProducts(model.customer_factors, model.item_factors)


def _about(model: str, progress: Progress) -> Progress:
    return lambda stage, done: progress(f"{LABELS[model]}: {stage.lower()}", done)


def _total(jobs: Iterable[dict[str, Traffic]]) -> dict[str, Traffic]:
    total: dict[str, Traffic] = {}
    for traffic in jobs:
        for kind, more in traffic.items():
            so_far = total.get(kind, replace(more, messages=0, size=0))
            total[kind] = replace(
                more, messages=so_far.messages + more.messages, size=so_far.size + more.size
            )
    return total


def run_concurrently(
    theirs: Callable[[], Theirs], ours: Callable[[Progress], Ours], progress: Progress = silent
) -> tuple[Theirs, Ours]:
    """Both results. `ours` is silent until `theirs` is done, and ends at its next step if that fails."""
    report: Progress = silent
    with ThreadPoolExecutor(1) as pool:
        own = pool.submit(ours, lambda stage, done: report(stage, done))
        try:
            waited_for = theirs()
            report = progress
            return waited_for, own.result()
        finally:
            report = _abandon


def _abandon(stage: str, done: float) -> None:
    raise CancelledError


def _draw_samples(split: Split, answers: dict[str, Listed], seed: int) -> tuple[Sample, ...]:
    orders, questions = split.visible, split.questions

    def titles(items: Integers) -> tuple[str, ...]:
        shown = items[items != NO_ITEM][:ITEMS_SHOWN]
        return tuple(str(orders.catalog.titles[item] or orders.item_ids[item]) for item in shown)

    def sample(at: int) -> Sample:
        bought = questions.owned[at : at + 1].indices
        rivals = len(orders.item_ids) - len(bought) - 1
        return Sample(
            purchases=len(bought),
            bought=titles(bought),
            hidden=titles(questions.items[at : at + 1])[0],
            lists={model: titles(given.lists[at]) for model, given in answers.items()},
            places={model: 1 + round(given.percentiles[at] * rivals) for model, given in answers.items()},
        )

    return tuple(sample(at) for at in np.random.default_rng(seed).permutation(len(questions))[:SAMPLES])
