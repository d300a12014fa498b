"""How fast a model is judged, against the peers' evaluators, and what the classic baselines cost."""

import argparse
import resource
import time

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.evaluation import ranking_metrics_at_k
from irspack import Evaluator
from irspack.recommenders.base import BaseRecommender
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits

from shared.recipe.holdout import hide_one
from shared.recipe.options import DEFAULT_FACTORS
from shared.runtime.resources import cores
from store_agent.evaluation.baselines import BASELINES
from store_agent.evaluation.metrics import Bootstrap, measure
from store_agent.evaluation.ranks import DotProducts, rank
from store_agent.evaluation.split import Questions
from tests.benchmarks.generated import SIZES, purchases

K = 20


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def evaluators(training, questions):
    """Ours also ranks the whole catalog for MPR and draws intervals; the peers give top-k figures alone."""
    rng = np.random.default_rng(0)
    rows, items = (rng.standard_normal((n, DEFAULT_FACTORS), np.float32) for n in training.shape)
    rows, owned = rows[questions.customers], csr_matrix(questions.owned)
    asked = Questions(np.arange(len(questions), dtype=np.int32), questions.items, questions.owned)
    hidden = csr_matrix((np.ones(len(asked)), (asked.customers, asked.items)), owned.shape)

    wanted = csr_array(hidden)

    def ours():
        answers = rank(DotProducts(rows, items), asked, K)
        measure(answers, wanted, answers.lists, training, Bootstrap(len(asked), 0))

    class Factors(BaseRecommender, register_class=False):
        def _learn(self):
            """The factors are given."""

        def get_score(self, user_indices):
            return rows[user_indices] @ items.T

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(DEFAULT_FACTORS)
    model.user_factors, model.item_factors = rows, items
    return {
        "Sidelight": ours,
        "implicit": lambda: ranking_metrics_at_k(model, owned, hidden, K, show_progress=False),
        "irspack": lambda: Evaluator(hidden, cutoff=K, n_threads=cores()).get_score(Factors(owned)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="A tenth of the size.")
    parser.add_argument("--no-baselines", action="store_true")
    arguments = parser.parse_args()
    holdout = hide_one(purchases(SIZES["apps"].scaled(0.1 if arguments.quick else 1)), most=4000, seed=0)
    training = holdout.training
    questions = Questions(holdout.customers, holdout.items, training[holdout.customers])

    seconds = {name: min(timed(work), timed(work)) for name, work in evaluators(training, questions).items()}
    print(f"| {len(questions):,} customers, {training.shape[1]:,} items | seconds | ratio |\n|---|---|---|")
    for name, taken in seconds.items():
        print(f"| {name} | {taken:.2f} | {taken / seconds['Sidelight']:.1f} |")
    if arguments.no_baselines:
        return
    print("\n| baseline, tuned and tested | seconds | peak MB so far |\n|---|---|---|")
    for name, baseline in BASELINES.items():
        taken = timed(lambda b=baseline: rank(b.train(training, b.tune(training, 0), 0), questions, K))
        print(f"| {name} | {taken:.1f} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} |")


if __name__ == "__main__":
    main()
