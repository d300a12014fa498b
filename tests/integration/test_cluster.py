"""A collator on a real Dask scheduler and two worker processes, over TLS on loopback."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, Security

from shared import harness
from shared.harness.pairs import free_port
from shared.harness.processes import finish
from store_agent import load_model

DASK = Path(sys.executable).with_name("dask")
OPTIONS = {"min_matched": 20, "least_cohort": 10, "collator_seed": 1, "store_seed": 2}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The collator's settings, a client of the test's own, and the workers' processes."""
    folder, made = tmp_path_factory.mktemp("dask"), Security.temporary()
    (certificate := folder / "certificate.pem").write_text(made.tls_ca_file)
    (key := folder / "key.pem").write_text(made.tls_client_key)
    port = free_port()
    common = [
        "--tls-ca-file",
        certificate,
        "--tls-cert",
        certificate,
        "--tls-key",
        key,
        "--host",
        "127.0.0.1",
    ]
    common += ["--protocol", "tls", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "dask.log").open("w"))

        def start(*arguments):
            process = stack.enter_context(
                subprocess.Popen([DASK, *arguments, *common], cwd=folder, stderr=log)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [
            start("worker", f"tls://127.0.0.1:{port}", "--nthreads", "1", "--no-nanny") for _ in range(2)
        ]
        client = stack.enter_context(
            Client(f"tls://127.0.0.1:{port}", security=made, timeout=120, set_as_default=False)
        )
        client.wait_for_workers(2, timeout=120)
        settings = {
            "dask_scheduler": f"127.0.0.1:{port}",
            "dask_authority": certificate,
            "dask_certificate": certificate,
            "dask_key": key,
        }
        yield settings, client, workers


@pytest.fixture(scope="module")
def on_cluster(cluster, sample):
    with harness.pair(
        logs=sample.logs, settings=cluster[0], directory=cluster[0]["dask_key"].parent, **OPTIONS
    ) as running:
        yield running


@pytest.fixture(scope="module")
def on_one_machine(sample):
    with harness.pair(logs=sample.logs, **OPTIONS) as running:
        return load_model(running.train(sample.orders, "--trials", 6, out=sample.logs.with_name("one.npz")))


def loaded_by_workers(client, module):
    return any(client.run(lambda: module in sys.modules).values())


def test_the_cluster_does_the_heavy_work_and_gives_the_same_model(
    cluster, on_cluster, on_one_machine, sample
):
    model = load_model(on_cluster.train(sample.orders, "--trials", 6))
    assert np.array_equal(model.customer_factors, on_one_machine.customer_factors)
    assert np.array_equal(model.item_factors, on_one_machine.item_factors)
    for module in ("logs.ingest.staging", "editions.cohorts", "partners.blinds", "methods.training"):
        assert loaded_by_workers(cluster[1], f"collator_service.{module}")


def test_a_worker_that_dies_in_a_job_costs_only_time(cluster, on_cluster, on_one_machine, sample):
    _, client, workers = cluster
    on_cluster.store_agent("rotate-key")  # so that matching later meets the dead worker's lane
    out = on_cluster.directory / "survivor.npz"
    training = on_cluster.store_agent.start("train", sample.orders, "--out", out, "--trials", 6)
    while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
        assert training.poll() is None
        time.sleep(0.005)
    victim = client.run(os.getpid, workers=busy[:1])[busy[0]]
    next(worker for worker in workers if worker.pid == victim).kill()
    finish(training)
    assert np.array_equal(load_model(out).item_factors, on_one_machine.item_factors)
    on_cluster.store_agent("rotate-key")
    assert on_cluster.store_agent.json("train", sample.orders, "--out", out, "--trials", 1)["matched"] == 60


def test_a_cluster_without_tls_is_refused(pair, sample, monkeypatch):
    monkeypatch.setitem(pair.collator.environment, "SIDELIGHT_DASK_SCHEDULER", "127.0.0.1:1")
    assert "A cluster needs TLS" in pair.collator("ingest", sample.logs, check=False).stderr
