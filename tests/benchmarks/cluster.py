"""A job on a Dask cluster whose scheduler and workers each have a network namespace, with one worker cut off.

    python -m tests.benchmarks.cluster

It needs iproute2 and the right to make namespaces, and fails unless the job gives the undisturbed factors.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from distributed import Client, Security

from shared import harness
from shared.harness.processes import finish
from store_agent import load_model

HOSTS = {"scheduler": "192.0.2.1", "collator": "192.0.2.2", "worker3": "192.0.2.3", "worker4": "192.0.2.4"}
SCHEDULER = f"{HOSTS['scheduler']}:8786"
WORKER_TTL = "20s"
"""How long the scheduler waits for a silent worker. Dask's default is five minutes."""


def on(network, host, *command):
    return ["ip", "netns", "exec", f"{network}-{host}", *map(str, command)]


def ip(network, host, command):
    subprocess.run(on(network, host, "ip", *command.split()), check=True)


def make_network(stack, network):
    """Each other host has a cable to a bridge at the scheduler. None leads to the machine's network."""
    for host in HOSTS:
        subprocess.run(["ip", "netns", "add", f"{network}-{host}"], check=True)
        stack.callback(subprocess.run, ["ip", "netns", "delete", f"{network}-{host}"])
    ip(network, "scheduler", "link add name wire type bridge")
    for host, address in HOSTS.items():
        if host != "scheduler":
            ip(network, "scheduler", f"link add name {host} type veth peer name wire netns {network}-{host}")
            ip(network, "scheduler", f"link set {host} master wire up")
        for command in (f"address add {address}/24 dev wire", "link set wire up", "link set lo up"):
            ip(network, host, command)


def start_dask(stack, network, folder):
    made = Security.temporary()
    (certificate := folder / "certificate.pem").write_text(made.tls_ca_file)
    (key := folder / "key.pem").write_text(made.tls_client_key)
    common = ["--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key, "--protocol", "tls"]
    common += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", f"tls://{SCHEDULER}", "--nthreads", "1", "--no-nanny"]
    environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": WORKER_TTL}
    for host, role in {"scheduler": ["scheduler"], "worker3": worker, "worker4": worker}.items():
        command = on(network, host, sys.executable, "-m", "dask", *role, *common, "--host", HOSTS[host])
        log = stack.enter_context((folder / f"{host}.log").open("w"))
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=log, env=environment))
        stack.callback(process.kill)


def as_the_collator(network, folder):
    certificate, key = str(folder / "certificate.pem"), str(folder / "key.pem")
    security = Security(tls_ca_file=certificate, tls_client_cert=certificate, tls_client_key=key)
    settings = {"dask_authority": certificate, "dask_certificate": certificate, "dask_key": key}
    options = {
        "min_matched": 20,
        "least_cohort": 10,
        "collator_seed": 1,
        "store_seed": 2,
        "directory": folder,
    }
    sample, out = harness.write_sample(folder, people=60), folder / "survivor.npz"
    train = ("train", sample.orders, "--out", out, "--trials", 6)
    with Client(f"tls://{SCHEDULER}", security=security, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        with harness.pair(
            logs=sample.logs, settings=settings | {"dask_scheduler": SCHEDULER}, **options
        ) as pair:
            start = time.monotonic()
            pair.store_agent(*train)
            expected = load_model(out).item_factors.copy()
            print(f"| first job, on two workers | {time.monotonic() - start:.0f} s |", flush=True)

            training = pair.store_agent.start(*train)
            while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
                assert training.poll() is None
                time.sleep(0.005)
            victim, start = (
                next(host for host, at in HOSTS.items() if f"//{at}:" in busy[0]),
                time.monotonic(),
            )
            ip(network, "scheduler", f"link set {victim} nomaster")  # its packets are lost in silence
            finish(training)
            assert np.array_equal(load_model(out).item_factors, expected)
            assert len(client.nthreads()) == 1
            print(
                f"| from cutting off a busy worker to the same factors | {time.monotonic() - start:.0f} s |"
            )

            start = time.monotonic()
            pair.store_agent("rotate-key")  # so that matching meets the lost worker
            assert pair.store_agent.json(*train)["matched"] == 60
            print(f"| next job, with a new matching | {time.monotonic() - start:.0f} s |")


def main():
    if sys.argv[1:]:
        return as_the_collator(sys.argv[1], Path(sys.argv[2]))
    print(f"| Dask in four network namespaces, worker-ttl {WORKER_TTL} | time |\n|---|---|", flush=True)
    with ExitStack() as stack:
        folder, network = Path(stack.enter_context(tempfile.TemporaryDirectory())), f"sidelight-{os.getpid()}"
        make_network(stack, network)
        start_dask(stack, network, folder)
        inside = on(network, "collator", sys.executable, "-m", __spec__.name, network, folder)
        return subprocess.run(inside).returncode


if __name__ == "__main__":
    sys.exit(main())
