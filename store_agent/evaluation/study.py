"""The evaluation: hide purchases, train every model on the rest, and compare them."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from shared import conditions
from shared.arrays import Integers
from shared.modes import Release
from shared.progress import Progress, silent
from shared.recipe.holdout import NO_ITEM, Listed
from shared.recipe.options import TrainOptions
from shared.utc import format_utc
from shared.wire.traffic import Traffic
from store_agent.evaluation import results
from store_agent.evaluation.baselines import BY_DATE, train_baselines, train_by_date
from store_agent.evaluation.contestants import Contestant, RunJob, Trainer
from store_agent.evaluation.curves import sweep
from store_agent.evaluation.metrics import Marks, break_down, compare_models, hits, mark
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.evaluation.ranks import rank_among_sold
from store_agent.evaluation.ratings import compare_ratings
from store_agent.evaluation.results import ALONE, JOINED, LABELS, PLACEBO, Evaluation, ModelResult, Sample
from store_agent.evaluation.split import Split, buyers, sold_only, split, split_by_date
from store_agent.evaluation.verdict import judge
from store_agent.orders.history import Orders
from store_agent.partnership.delivery import Delivery

SAMPLES, ITEMS_SHOWN = 3, 5
PURCHASE_BANDS = (0, 1, 2, 3, 5, 10, 20)
BUYER_BANDS = (0, 3, 10, 30, 100, 1000)
LATER_BROWSING = (
    "Your browsing partner cannot leave out what people browsed during the weeks that were hidden, because "
    "its groups of people are fixed. Browsing may therefore look a little better here than it is."
)
PAPERS_TEST = (
    "This test hid random purchases, so it judges long-run taste and not next week's orders. Where orders "
    "have times, only a test by date judges the lists that shoppers see."
)


def evaluate(
    orders: Orders,
    run_job: RunJob | None = None,
    options: TrainOptions = TrainOptions(),
    evaluation: EvaluationOptions = EvaluationOptions(),
    *,
    progress: Progress = silent,
) -> Evaluation:
    """Measure what browsing adds to a store's lists or, without `run_job`, how they beat simple ones."""
    # 1. Hide the test purchases. Every model is built from `known`, or from a part of it.
    test, seed, k = split(orders, evaluation), evaluation.seed, evaluation.k
    known, sold = sold_only(test.visible)
    trainer = Trainer(run_job, options, test.cut)

    # 2. Train the collator's two models, and the store's own meanwhile. The store's tuned model starts once
    #    the collator has accepted the options.
    answers: dict[str, Listed] = {}
    settings: dict[str, dict[str, Any]] = {}

    def run_baselines(report: Progress) -> None:
        for name, recommender, settings[name] in train_baselines(known, test, evaluation, report):
            answers[name] = rank_among_sold(recommender, sold, test.questions, k)

    def train_alone(report: Progress) -> Contestant:
        return trainer.alone(known, _about(ALONE, report))

    if run_job:
        joined, _ = run_concurrently(
            lambda: trainer.joined(known, _about(JOINED, progress)), run_baselines, progress
        )
        placebo, alone = run_concurrently(
            lambda: trainer.joined(known, _about(PLACEBO, progress), placebo=True), train_alone, progress
        )
        ours = {JOINED: joined, PLACEBO: placebo, ALONE: alone}
    else:
        ours = {ALONE: train_alone(progress)}
        run_baselines(progress)

    # 3. Ask them for lists, as the baselines have been. The first model is the one that is judged.
    progress("Comparing the lists", 0)
    answers = {
        name: rank_among_sold(our.recommender(), sold, test.questions, k) for name, our in ours.items()
    } | answers
    settings |= {name: asdict(our.settings) for name, our in ours.items()}
    lead = next(iter(ours))

    # 4. Compare. Cold customers count only in the breakdown by purchases.
    is_warm = test.questions.history > 0
    warm = test[is_warm]
    warm_answers = {
        name: Listed(a.ahead[is_warm], a.rivals[is_warm], a.lists[is_warm]) for name, a in answers.items()
    }
    models = compare_models(warm, warm_answers, settings, seed)
    best = max(models.keys() - {lead, PLACEBO}, key=lambda name: (models[name].metrics["found"].value, name))
    # By popularity, only the one hidden purchase that each question names can count.
    popularity = buyers(test.visible.purchases)[warm.questions.items]
    one_each = {
        name: Marks(a.percentiles, (warm.questions.items == a.lists.T).sum(axis=0))
        for name, a in warm_answers.items()
    }

    # 5. Sweep, with the settings already tuned.
    def retrain(smaller: Split) -> dict[str, Marks]:
        fewer, left = sold_only(smaller.visible)
        both = run_concurrently(
            lambda: trainer.joined(fewer, silent, joined), lambda _: trainer.alone(fewer, silent, alone)
        )
        again = [rank_among_sold(our.recommender(), left, smaller.questions, k) for our in both]
        return mark(smaller, dict(zip((JOINED, ALONE), again, strict=True)))

    curves = results.Curves()
    if run_job and not evaluation.quick:
        curves = sweep(warm, mark(warm, warm_answers), retrain, seed, progress)

    first = trainer.deliveries[0] if run_job else None
    weights = ours[lead].settings.browsing_weights()
    verdict = judge(models, best, len(warm.questions), k, browsing_used=not first or any(weights.values()))
    if test.cut is None:
        verdict = replace(verdict, explanation=(*verdict.explanation, PAPERS_TEST))
    elif first and first.release == Release.COHORT:
        verdict = replace(verdict, explanation=(*verdict.explanation, LATER_BROWSING))
    return Evaluation(
        created=datetime.fromtimestamp(conditions.now(), UTC).isoformat(timespec="seconds"),
        options=replace(evaluation, hold_out=Hide.RANDOM if test.cut is None else Hide.LATEST),
        training=asdict(options),
        cut=None if test.cut is None else format_utc(test.cut),
        verdict=verdict,
        notices=(*orders.notes, *(first.notices if first else ())),
        counts=results.Counts(
            customers=len(orders.customer_keys),
            items=len(test.visible.item_ids),
            purchases=int(orders.purchases.nnz),
            matched=first.matched if first else 0,
            test_customers=len(warm.questions),
            cold_customers=len(test.questions) - len(warm.questions),
        ),
        browsing_weights=weights,
        best_store_only=best,
        models=models,
        with_repeats={} if test.cut is None else _with_repeats(orders, ours, evaluation),
        ratings=compare_ratings(orders, warm, {name: our.model for name, our in ours.items()}, seed),
        by_purchases=break_down(test.questions.history, PURCHASE_BANDS, mark(test, answers), best, seed),
        by_popularity=break_down(popularity, BUYER_BANDS, one_each, best, seed),
        curves=curves,
        samples=_draw_samples(warm, {name: warm_answers[name] for name in (lead, best)}, seed),
        exchange=_exchange(trainer.deliveries, options) if first else None,
    )


def _with_repeats(
    orders: Orders, ours: dict[str, Contestant], options: EvaluationOptions
) -> dict[str, ModelResult]:
    """The same test on all later purchases, with lists that may hold what the customer has bought before."""
    test = split_by_date(orders, options, repeats=True)
    assert test
    known, sold = sold_only(test.visible)
    recommenders = {name: our.recommender(repeats=True) for name, our in ours.items()}
    settings: dict[str, dict[str, Any]] = {name: {} for name in ours}
    for name in BY_DATE:
        recommenders[name], settings[name] = train_by_date(name, known, options, repeats=True)
    answers = {
        name: rank_among_sold(each, sold, test.questions, options.k) for name, each in recommenders.items()
    }
    return compare_models(test, answers, settings, options.seed)


def _exchange(jobs: list[Delivery], options: TrainOptions) -> results.Exchange:
    total: dict[str, Traffic] = {}
    for job in jobs:
        for kind, more in job.traffic.items():
            so_far = total.get(kind, Traffic(more.direction, 0, 0))
            total[kind] = Traffic(more.direction, so_far.messages + more.messages, so_far.size + more.size)
    first = jobs[0]
    return results.Exchange(
        first.release, first.matching, first.edition, len(jobs), options.needs_times, total
    )


def _about(model: str, progress: Progress) -> Progress:
    return lambda stage, done: progress(f"{LABELS[model]}: {stage.lower()}", done)


def run_concurrently[Theirs, Ours](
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


def _draw_samples(test: Split, answers: dict[str, Listed], seed: int) -> tuple[Sample, ...]:
    """A few customers' lists, drawn at random and never for looking good."""
    orders, questions = test.visible, test.questions
    found = {model: hits(given.lists, test.hidden) for model, given in answers.items()}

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
            found={model: tuple(each[at, :ITEMS_SHOWN].tolist()) for model, each in found.items()},
            places={model: 1 + round(given.percentiles[at] * rivals) for model, given in answers.items()},
        )

    return tuple(sample(at) for at in np.random.default_rng(seed).permutation(len(questions))[:SAMPLES])
