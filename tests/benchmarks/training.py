"""Race our ALS against `implicit` and irspack on the same loss, matrices and cores.

The goal is the loss that `implicit` reaches in 15 iterations, plus 0.1%. There are two races: 15 iterations
each, and the fewest iterations that reach the goal. In each, irspack has whichever number of
conjugate-gradient steps is quickest among those that reach it. Times run from the CSR matrix to the factors,
with compiled code already loaded.
"""

import argparse
from dataclasses import dataclass
from time import perf_counter

import numpy as np
from implicit.cpu._als import calculate_loss
from implicit.cpu.als import AlternatingLeastSquares
from irspack import IALSRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from shared.factorization import factorize
from shared.runtime.resources import cores
from tests.benchmarks import generated

ALPHA, RIDGE, ITERATIONS, TOLERANCE = 20.0, 10.0, 15, 1.001
CASES = {
    "retail-purchases": ("retail", generated.purchases),
    "retail-joined": ("retail", generated.joined),
    "apps-joined": ("apps", generated.joined),
}


@dataclass(frozen=True)
class Run:
    seconds: float
    loss: float
    iterations: int = ITERATIONS
    steps: int = 0


def loss_of(matrix, rows, columns):
    """By `implicit`'s own code, for every solver."""
    return calculate_loss(matrix * np.float32(ALPHA), np.array(rows), np.array(columns), RIDGE, cores())


def run_ours(matrix, factors, iterations=ITERATIONS):
    start = perf_counter()
    found = factorize(matrix, factors=factors, alpha=ALPHA, regularization=RIDGE, iterations=iterations)
    return Run(perf_counter() - start, loss_of(matrix, *found), iterations)


def run_implicit(matrix, factors):
    model = AlternatingLeastSquares(
        factors, RIDGE, ALPHA, iterations=ITERATIONS, num_threads=cores(), random_state=0
    )
    start = perf_counter()
    model.fit(matrix, show_progress=False)
    return Run(perf_counter() - start, loss_of(matrix, model.user_factors, model.item_factors))


def run_irspack(matrix, factors, steps, goal):
    """The first iteration that reaches the goal, if any does, and then the last."""
    extra = matrix * np.float32(ALPHA - 1)  # Its original loss adds `alpha0` to every cell's confidence.
    start = perf_counter()
    model = IALSRecommender(
        extra, factors, alpha0=1, reg=RIDGE, nu=0, loss_type="ORIGINAL", max_cg_steps=steps, n_threads=cores()
    )
    model.start_learning()
    seconds, runs = perf_counter() - start, []
    for iteration in range(1, ITERATIONS + 1):
        start = perf_counter()
        model.run_epoch()
        seconds += perf_counter() - start
        if not runs or iteration == ITERATIONS:
            loss = loss_of(matrix, model.get_user_embedding(), model.get_item_embedding())
            if loss <= goal or iteration == ITERATIONS:
                runs.append(Run(seconds, loss, iteration, steps))
    return runs


def quickest(runs, goal):
    """If none reaches the goal, the nearest counts as if it had."""
    limit = max(goal, min(run.loss for run in runs))
    return min((run for run in runs if run.loss <= limit), key=lambda run: run.seconds)


def race(matrix, factors):
    """Ours, `implicit` and irspack: at 15 iterations, and then at the fewest."""
    run_ours(matrix[:100], factors, 1)
    implicit = run_implicit(matrix, factors)
    goal = TOLERANCE * implicit.loss
    irspack = [run for steps in (1, 2, 3) for run in run_irspack(matrix, factors, steps, goal)]
    # A run this short is at the mercy of one hiccup, so take the median of three.
    ours = sorted((run_ours(matrix, factors) for _ in range(3)), key=lambda run: run.seconds)[1]
    yield ours, implicit, quickest([run for run in irspack if run.iterations == ITERATIONS], goal)
    shorter = (run_ours(matrix, factors, iterations) for iterations in range(1, ITERATIONS))
    yield next((run for run in shorter if run.loss <= goal), ours), implicit, quickest(irspack, goal)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twentieth of each size")
    parser.add_argument("--case", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--factors", type=int, nargs="+", default=[32, 64])
    arguments = parser.parse_args()

    print("| matrix | factors | race | ours | `implicit` | irspack | speed-up | our loss | irspack's loss |")
    print("|---|---|---|---|---|---|---|---|---|")
    for case in arguments.case:
        size, make = CASES[case]
        matrix = csr_matrix(make(generated.SIZES[size].scaled(0.05 if arguments.quick else 1)))
        for factors in arguments.factors:
            for name, (ours, implicit, irspack) in zip(
                ("equal", "to the goal"), race(matrix, factors), strict=True
            ):
                cells = [
                    *(case, str(factors), name),
                    *(f"{run.seconds:.2f} s ({run.iterations})" for run in (ours, implicit)),
                    f"{irspack.seconds:.2f} s ({irspack.iterations} x {irspack.steps})",
                    f"{min(implicit.seconds, irspack.seconds) / ours.seconds:.1f}x",
                    *(f"{run.loss / implicit.loss - 1:+.2%}" for run in (ours, irspack)),
                ]
                print("|", " | ".join(cells), "|", flush=True)
    print(f"\n{cores()} cores. In brackets: iterations (x steps). The speed-up is over the faster peer.")
    print("Losses are relative to `implicit`'s.")


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main()
