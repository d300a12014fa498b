"""Serving against `implicit`, at 137,000 customers by 64,000 items. The HTTP rows need `wrk`."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from shared.recipe.hyperparameters import Settings
from shared.recipe.options import DEFAULT_FACTORS, TrainOptions
from shared.recipe.training import train_alone
from shared.resources import cores
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.everyone import recommend_all
from store_agent.recommending.recommend import recommend
from tests.benchmarks import generated
from tests.benchmarks.shops import model_of
from tests.unit.http.running import AGENT, eventually, serving

THREADS = sorted({(1, 1), (1, cores()), (cores(), 1), (cores(), cores())})
"""The peer's settings: BLAS threads, and its own."""
CONNECTIONS = 16
RANDOM_CUSTOMER = """
request = function()
  local customer = string.format("customer%%07d@example.com", math.random(0, %d))
  return wrk.format("GET", "/v1/recommendations?n=10&customer=" .. customer)
end
"""


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def fastest_setting(peer, work):
    """The peer's least time for `work`, and the threads that gave it."""
    return min((with_threads(peer, setting, work), setting) for setting in THREADS)


def with_threads(peer, setting, work):
    peer.num_threads = setting[1]
    with threadpool_limits(setting[0], "blas"):
        return seconds(work)


def check_exact(model, customers, items):
    scores = (model.customer_factors[customers].astype(np.float64) @ model.item_factors.T).astype(np.float32)
    scores[model.purchase_matrix()[customers].nonzero()] = -np.inf
    assert np.array_equal(np.argsort(-scores, kind="stable")[:, :10], items)


def race(name, model, folder):
    peer, owned = model.to_implicit(), model.purchase_matrix()
    everyone = np.arange(owned.shape[0])
    sample = np.random.default_rng(0).choice(everyone, 2000)
    model.warm()
    scorer_of(model).warm()

    ours = partial(scorer_of(model).top_of_each, everyone, 10, model.item_available)
    check_exact(model, sample[:100], ours()[0][sample[:100]])
    _, setting = fastest_setting(peer, lambda: peer.recommend(sample, owned[sample]))
    theirs = with_threads(peer, setting, lambda: peer.recommend(everyone, owned))
    report(f"Batch top 10, {name} factors", seconds(ours), theirs, "s", "2")
    to_file = seconds(lambda: recommend_all(model, folder / "all.csv"))
    report("The same, with ours also writing CSV", to_file, theirs, "s", "")

    # The peer gets row numbers and rows cut beforehand; ours starts from an ID and ends in IDs.
    rows, ids = [(row, owned[row]) for row in sample], model.customer_ids[sample].tolist()
    answers = [[model.find_item(scored.item) for scored in recommend(model, who).items] for who in ids[:100]]
    check_exact(model, sample[:100], answers)
    theirs, _ = fastest_setting(peer, lambda: [len(peer.recommend(*row)) for row in rows])
    mine = min(seconds(lambda: [recommend(model, who).basis for who in ids]) for _ in THREADS)
    report(f"Single call, {name} factors", mine * 1e6 / len(ids), theirs * 1e6 / len(ids), "µs", "1.5")


def report(case, ours, theirs, unit, target):
    print(
        f"| {case} | {ours:.3g} {unit} | {theirs:.3g} {unit} | {theirs / ours:.1f} | {target} |", flush=True
    )


def load(name, model, folder, duration):
    path, script = folder / "model.npz", folder / "requests.lua"
    model.save(path)
    if not shutil.which("wrk"):
        print(f"| HTTP, {name} factors | not run: wrk is not installed | | | |")
        return
    script.write_text(RANDOM_CUSTOMER % (len(model.customer_ids) - 1))
    with serving(path) as client:
        wrk = [
            "wrk",
            "-t1",
            f"-c{CONNECTIONS}",
            f"-d{duration}s",
            "--latency",
            "-s",
            script,
            str(client.base_url),
        ]
        for case, reloads in (("HTTP", False), ("HTTP while the model reloads", True)):
            with subprocess.Popen(wrk, stdout=subprocess.PIPE, text=True) as running:
                if reloads:
                    time.sleep(duration / 3)
                    os.utime(path)
                output = running.communicate()[0]
            assert "Non-2xx" not in output and "Socket errors" not in output, output
            rate, p99 = (re.search(rf"{label}\s+(\S+)", output)[1] for label in ("Requests/sec:", " 99%"))
            print(
                f"| {case}, {name} factors | {float(rate):,.0f}/s, p99 {p99} | | | 2,000/s, 25 ms |",
                flush=True,
            )
        eventually(lambda: "sidelight_model_loads_total 2.0" in client.get("/metrics").text)
        assert 'basis="popular"} 0.0' in client.get("/metrics").text, "The server did not know the customers."


def one_shot(model, folder):
    line = [*AGENT, "recommend", "--model", folder / "model.npz", model.customer_ids.item(5)]
    times = [seconds(lambda: subprocess.run(line, check=True, capture_output=True)) for _ in range(5)]
    print(f"| One `store-agent recommend` | {statistics.median(times):.2f} s | | | 0.5 s |")


def models(quick, width):
    purchases = generated.purchases(generated.SIZES["apps"].scaled(0.1 if quick else 1))
    trained = train_alone(purchases, TrainOptions(factors=width), settings=Settings(), seed=0)
    factors = trained.customer_factors, trained.item_factors
    yield "trained", model_of(purchases, *factors)
    rng = np.random.default_rng(0)
    yield "random", model_of(purchases, *(rng.standard_normal(side.shape, np.float32) for side in factors))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="A tenth of the customers and items.")
    parser.add_argument("--factors", type=int, default=DEFAULT_FACTORS)
    arguments = parser.parse_args()
    print("| case | Sidelight | `implicit` | ratio | target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models(arguments.quick, arguments.factors):
            race(name, model, Path(folder))
            load(name, model, Path(folder), 2 if arguments.quick else 5)
        one_shot(model, Path(folder))


if __name__ == "__main__":
    main()
