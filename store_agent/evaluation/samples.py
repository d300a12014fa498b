"""A few customers' recommendations, to look at. They are drawn at random, never for looking good."""

import numpy as np

from shared.arrays import Integers
from shared.recipe.holdout import NO_ITEM
from store_agent.evaluation.answers import Answers
from store_agent.evaluation.results import Sample
from store_agent.evaluation.split import Split

SAMPLES = 3
ITEMS_SHOWN = 5


def draw_samples(split: Split, answers: dict[str, Answers], seed: int) -> tuple[Sample, ...]:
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
