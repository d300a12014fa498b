"""Serving against `implicit`, and every route under load. The HTTP rows need `wrk`.

The default shop has times, ratings and a catalog. `--untimed` ranks by the factors alone, as older models do.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from shared.recipe.hyperparameters import Settings
from shared.recipe.options import TrainOptions
from shared.recipe.training import train_alone
from shared.runtime.resources import cores
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.everyone import recommend_all
from store_agent.recommending.recommend import recommend
from tests.benchmarks import generated
from tests.benchmarks.shops import model_of, sample_questions, timed_model
from tests.unit.http.running import TOKEN, eventually, serving

THREADS = sorted({(1, 1), (1, cores()), (cores(), 1), (cores(), cores())})
"""The peer's settings: BLAS threads, and its own."""
CONNECTIONS = 16
RANDOM_TARGET = """
targets = {}
for line in io.lines("%s") do targets[#targets + 1] = line end
request = function() return wrk.format("GET", targets[math.random(#targets)]) end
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


def race(name, model, folder, is_dot_product):
    peer, owned = model.to_implicit(), model.purchase_matrix()
    everyone = np.arange(owned.shape[0])
    sample = np.random.default_rng(0).choice(everyone, 2000)
    model.warm()
    scorer_of(model).warm()

    ours = partial(scorer_of(model).top_of_each, everyone, 10, model.item_available)
    if is_dot_product:
        check_exact(model, sample[:100], ours()[0][sample[:100]])
    _, setting = fastest_setting(peer, lambda: peer.recommend(sample, owned[sample]))
    theirs = with_threads(peer, setting, lambda: peer.recommend(everyone, owned))
    report(f"Batch top 10, {name}", seconds(ours), theirs, "s")
    to_file = seconds(lambda: recommend_all(model, folder / "all.csv"))
    report("The same, with ours also writing CSV", to_file, theirs, "s")

    # The peer gets row numbers and rows cut beforehand; ours starts from an ID and ends in IDs.
    rows, ids = [(row, owned[row]) for row in sample], model.customer_ids[sample].tolist()
    answers = [[model.find_item(scored.item) for scored in recommend(model, who).items] for who in ids[:100]]
    if is_dot_product:
        check_exact(model, sample[:100], answers)
    theirs, _ = fastest_setting(peer, lambda: [len(peer.recommend(*row)) for row in rows])
    mine = min(seconds(lambda: [recommend(model, who).basis for who in ids]) for _ in THREADS)
    report(f"Single call, {name}", mine * 1e6 / len(ids), theirs * 1e6 / len(ids), "µs")


def report(case, ours, theirs, unit):
    print(f"| {case} | {ours:,.3g} {unit} | {theirs:,.3g} {unit} | {theirs / ours:.1f} |", flush=True)


def load(model, targets, folder):
    """Each list of `targets` for two seconds, and the first again while the model reloads."""
    if not shutil.which("wrk"):
        print("| HTTP | not run: wrk is not installed | | |")
        return
    path, script, listed = folder / "model.npz", folder / "requests.lua", folder / "targets"
    model.save(path)
    script.write_text(RANDOM_TARGET % listed)
    with serving(path, token=TOKEN) as client:

        def run(case, lines, duration, connections=CONNECTIONS, meanwhile=lambda: None):
            listed.write_text("\n".join(lines))
            wrk = ["wrk", "-t1", f"-c{connections}", f"-d{duration}s", "--latency", "-s", script]
            wrk += ["-H", f"Authorization: Bearer {TOKEN}", str(client.base_url)]
            with subprocess.Popen(wrk, stdout=subprocess.PIPE, text=True) as running:
                meanwhile()
                output = running.communicate()[0]
            assert "Non-2xx" not in output and "Socket errors" not in output, output
            rate, p99 = (re.search(rf"{label}\s+(\S+)", output)[1] for label in ("Requests/sec:", " 99%"))
            print(f"| HTTP, {case} | {float(rate):,.0f}/s, p99 {p99} | | |", flush=True)

        for case, lines in targets.items():
            run(case, lines, 2, 1 if case == "audience" else CONNECTIONS)
        run("while the model reloads", targets["a customer"], 5, meanwhile=lambda: os.utime(path))
        eventually(lambda: "sidelight_model_loads_total 2.0" in client.get("/metrics").text)
        assert client.get(targets["a customer"][0]).json()["basis"] == "customer"


def untimed(size, folder):
    purchases = generated.purchases(size)
    trained = train_alone(purchases, TrainOptions(), settings=Settings(), seed=0)
    factors, rng = (trained.customer_factors, trained.item_factors), np.random.default_rng(0)
    noise = [rng.standard_normal(side.shape, np.float32) for side in factors]
    race("random factors", model_of(purchases, *noise), folder, True)
    model = model_of(purchases, *factors)
    race("trained factors", model, folder, True)
    customers = rng.choice(model.customer_ids, 2000)
    load(model, {"a customer": [f"/v1/recommendations?customer={who}" for who in customers]}, folder)


def timed(size, folder):
    model = timed_model(size)
    race("learned ranker", model, folder, False)
    asked = sample_questions(model, 2000)
    load(model, {name: [one.target for one in each] for name, each in asked.items()}, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="A tenth of the customers and items.")
    parser.add_argument("--size", choices=generated.SIZES, default="retail")
    parser.add_argument("--untimed", action="store_true")
    arguments = parser.parse_args()
    size = generated.SIZES[arguments.size].scaled(0.1 if arguments.quick else 1)
    print("| case | Sidelight | `implicit` | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        (untimed if arguments.untimed else timed)(size, Path(folder))


if __name__ == "__main__":
    main()
