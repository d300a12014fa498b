"""Whole runs through the installed commands, under the default privacy, with both parties on this machine.

The orders have times and a catalog, so every run includes the ranker.
"""

import argparse
import functools
import os
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from collator_service import Collator
from collator_service.logs.store import LogStore
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from shared import harness
from shared.identity import identifier
from shared.wire import hashing
from store_agent import Agent
from tests.benchmarks import generated, inputs
from tests.operation.faults import BIN

RETAIL = generated.SIZES["retail"]


@contextmanager
def measuring():
    """Seconds, and the peak resident memory of all child processes together."""
    result, done = argparse.Namespace(gb=0.0), threading.Event()

    def sample():
        while not done.wait(0.25):
            with suppress(psutil.Error):
                resident = sum(child.memory_info().rss for child in psutil.Process().children(recursive=True))
                result.gb = max(result.gb, resident / 1e9)

    threading.Thread(target=sample, daemon=True).start()
    start = time.perf_counter()
    try:
        yield result
    finally:
        result.seconds = time.perf_counter() - start
        done.set()


def implicit_fit(size):
    from implicit.als import AlternatingLeastSquares

    matrix = csr_matrix(generated.joined(size))
    with threadpool_limits(1, "blas"), measuring() as fit:
        AlternatingLeastSquares(32, alpha=10, iterations=15, use_gpu=False).fit(matrix, show_progress=False)
    return fit.seconds


def nightly(pair, files, repeats):
    """The median run. The audit of one night is over before the next, as it would be."""
    runs = []
    for _ in range(repeats):
        pair.collator("audit")
        with measuring() as run:
            result = pair.store_agent.json(
                "train", *files, "--out", pair.directory / "model.npz", "--no-tune"
            )
        assert result["job"] and not result["tuned"]
        runs.append(run)
    return statistics.median(run.seconds for run in runs), max(run.gb for run in runs)


@functools.cache
def first_and_nightly(folder, size, repeats):
    (past, today), logs = inputs.orders(folder, size), inputs.logs(folder, size)
    catalog = ("--catalog", inputs.catalog(folder, size))
    with ExitStack() as stack:
        with measuring() as first:
            pair = stack.enter_context(harness.pair(logs=logs, clock=False, tap=False))
            pair.train(past, *catalog)
        night = nightly(pair, [past, today, *catalog], repeats)
    return {"first run": (first.seconds, first.gb), "nightly run": night}


def retail(folder, scale):
    """The paper's retail size."""
    runs, fit = first_and_nightly(folder, RETAIL.scaled(scale), 3), implicit_fit(RETAIL.scaled(scale))
    for name, (seconds, gb) in runs.items():
        yield name, seconds, gb, "`implicit`'s fit of the joined matrix", fit


def tenfold(folder, scale):
    """Ten times that, against it."""
    baselines = first_and_nightly(folder, RETAIL.scaled(scale), 3)
    for name, (seconds, gb) in first_and_nightly(folder, RETAIL.scaled(10 * scale), 1).items():
        yield f"{name}, ten times the size", seconds, gb, "the same at the paper's size", baselines[name][0]


def alone(folder, scale):
    """A store of the retail size, with no collator."""
    size = RETAIL.scaled(scale)
    (past, today), catalog = inputs.orders(folder, size), ("--catalog", inputs.catalog(folder, size))
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model.npz")
        for name, arguments in {
            "`train --alone`": ("train", past, "--alone", "--out", model, *catalog),
            "`train --alone --no-tune`": ("train", past, "--alone", "--no-tune", "--out", model, *catalog),
            "`update` with a catalog": ("update", "--model", model, *catalog),
            "`update` with 1% more orders too": ("update", "--model", model, today, *catalog),
            "`rollback`": ("rollback", "--model", model),
        }.items():
            with measuring() as run:
                subprocess.run([BIN / "store-agent", *arguments], check=True, capture_output=True)
            yield name, run.seconds, run.gb, "", None


def fill_cache(pair, customers):
    """Stands in for the first matching, which `matching` times: a hash that no customer has is random."""
    collator, state = Collator(pair.collator_state), Agent(pair.store_state).state
    matches, logs = Matches(Registry(collator.state).named("store").folder), LogStore(collator.state.logs)
    matches.use_key(hashing.public_key(state.matching_key()))
    wanted = [identifier(f"customer{row}@example.com") for row in range(customers)]
    real = dict(zip(wanted, hashing.keyed_hashes(state.matching_key(), wanted), strict=True))
    while (page := logs.identifiers(matches.reach(), 1_000_000, opaque=True))[0]:
        matches.add(
            ((real.get(digest) or os.urandom(32), serial) for serial, digest in zip(*page, strict=True)),
            reach=page[0][-1],
        )


def large(folder, scale):
    """5 million people with 10 hosts each on average, and a store of 80,000, a fifth of them matched.

    So little browsing would get no weight, and no nightly job. Under the paper's preset it always has one.
    """
    people, customers = round(5_000_000 * scale), round(80_000 * scale)
    shop = generated.Size(customers, RETAIL.items, 7 * customers, 0, 0)
    files, matched = inputs.orders(folder, shop), customers // 5
    # The first people are the store's; the others get numbers that no customer has.
    columns = inputs.LOGS.replace("|| row ||", f"|| if(row < {matched}, row, row + {2 * customers}) ||")
    visits = functools.cache(lambda: generated.power_law(people, RETAIL.hosts, 10 * people))
    every = inputs.write(folder / f"all-of-{people}.csv", columns, visits)
    only = inputs.write(folder / f"matched-of-{people}.csv", columns, lambda: visits()[:matched])
    visits.cache_clear()
    nights = []
    for logs in (only, every):
        with harness.pair(logs=logs, clock=False, tap=False) as pair:
            with measuring() as edition:
                pair.collator("refresh")
            fill_cache(pair, matched)
            pair.train(files[0], "--trials", 2, "--preset", "paper")
            nights.append(nightly(pair, [*files, "--preset", "paper"], 3))
    yield f"edition of {people:,} people", edition.seconds, edition.gb, "", None
    yield "nightly run at that collator", *nights[1], "only the matched people in the logs", nights[0][0]


CASES = {case.__name__: case for case in (retail, alone, tenfold, large)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--quick", action="store_true", help="a tenth of each size")
    parser.add_argument("--keep", type=Path, help="a folder for the generated files")
    arguments = parser.parse_args()
    scale = 0.1 if arguments.quick else 1
    print("| case | time | memory | baseline | its time | ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        for case in arguments.cases:
            for name, seconds, gb, baseline, its in CASES[case](folder, scale):
                against = f"{its:.1f} s | {seconds / its:.2f}" if its else " | "
                print(f"| {name} | {seconds:.1f} s | {gb:.1f} GB | {baseline} | {against} |", flush=True)


if __name__ == "__main__":
    main()
