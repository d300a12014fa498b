"""The evaluation: hide purchases, train every model on the rest, and compare them."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol

from shared import conditions
from shared.arrays import Flags, Floats
from shared.progress import Progress, silent
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import TrainOptions
from shared.recipe.training import Trained, train_alone
from shared.wire.traffic import Traffic
from store_agent.evaluation.answers import Answers, DotProducts, answer_of_sold
from store_agent.evaluation.baselines import BASELINES
from store_agent.evaluation.breakdowns import BUYER_BANDS, PURCHASE_BANDS, break_down
from store_agent.evaluation.concurrently import meanwhile
from store_agent.evaluation.curves import sweep
from store_agent.evaluation.metrics import Bootstrap, estimate, gain, measure
from store_agent.evaluation.options import EvaluationOptions
from store_agent.evaluation.results import (
    ALONE,
    JOINED,
    PLACEBO,
    Counts,
    Curves,
    Evaluation,
    Exchange,
    ModelResult,
)
from store_agent.evaluation.samples import draw_samples
from store_agent.evaluation.split import Questions, Split, buyers, sold_only, split
from store_agent.evaluation.verdict import judge
from store_agent.orders.history import Orders
from store_agent.partnership.delivery import Delivery

LABELS = {
    JOINED: "With browsing",
    PLACEBO: "Shuffled browsing",
    ALONE: "Orders only, tuned",
    **{name: baseline.label for name, baseline in BASELINES.items()},
}


class Entrant(NamedTuple):
    answers: Answers
    settings: dict[str, Any]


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
    joined, classics = meanwhile(
        lambda: fit(known, options, progress=_about(JOINED, progress)),
        lambda report: _run_baselines(known, sold, test.questions, evaluation, report),
        progress,
    )
    placebo, alone = meanwhile(
        lambda: fit(known, options, placebo=True, progress=_about(PLACEBO, progress)),
        lambda report: train_alone(known.purchases, own_options, seed=seed, progress=_about(ALONE, report)),
        progress,
    )
    jobs = [joined.traffic, placebo.traffic]

    # 3. Ask the tuned models about the hidden purchases, as the classic baselines have been.
    tuned: dict[str, Delivery | Trained] = {JOINED: joined, PLACEBO: placebo, ALONE: alone}
    entrants = {
        name: Entrant(answer_of_sold(_scorer(model), sold, test.questions, k), asdict(model.settings))
        for name, model in tuned.items()
    } | classics
    answers = {name: entrant.answers for name, entrant in entrants.items()}
    settings = {name: entrant.settings for name, entrant in entrants.items()}

    # 4. Compare. Cold customers count only in the breakdown by purchases.
    warm = test.questions.history > 0
    headline = Split(visible, test.questions[warm])
    warm_answers = {name: Answers(a.percentiles[warm], a.lists[warm]) for name, a in answers.items()}
    models = _compare(headline, warm_answers, settings, seed)
    best = min((ALONE, *BASELINES), key=lambda name: models[name].metrics["mpr"].value)
    ranks = {name: given.percentiles for name, given in answers.items()}
    warm_ranks = {name: given.percentiles for name, given in warm_answers.items()}

    # 5. Sweep, with the settings already tuned.
    def retrain(fewer: Orders, asked: Questions) -> dict[str, Floats]:
        fewer, left = sold_only(fewer)
        delivery, own = meanwhile(
            lambda: fit(fewer, options, settings=joined.settings),
            lambda _: train_alone(fewer.purchases, own_options, settings=alone.settings, seed=seed),
        )
        jobs.append(delivery.traffic)
        scorers = {JOINED: _scorer(delivery), ALONE: _scorer(own)}
        return {name: answer_of_sold(scorer, left, asked).percentiles for name, scorer in scorers.items()}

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
        samples=draw_samples(headline, {name: warm_answers[name] for name in (JOINED, best)}, seed),
        exchange=Exchange(
            joined.release, joined.matching, joined.edition, len(jobs), options.needs_times, _total(jobs)
        ),
    )


def _run_baselines(
    known: Orders, sold: Flags, questions: Questions, evaluation: EvaluationOptions, progress: Progress
) -> dict[str, Entrant]:
    entrants = {}
    for done, (name, baseline) in enumerate(BASELINES.items()):
        progress("Running the classic baselines", done / len(BASELINES))
        value = baseline.tune(known.purchases, evaluation.seed)
        scorer = baseline.train(known.purchases, value, evaluation.seed)
        settings = {baseline.setting: value} if baseline.setting else {}
        entrants[name] = Entrant(answer_of_sold(scorer, sold, questions, evaluation.k), settings)
    return entrants


def _compare(
    test: Split, answers: dict[str, Answers], settings: dict[str, dict[str, Any]], seed: int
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
