"""Each everyday feature through each interface, on a small store and on one of the paper's retail size.

The first row of a table is its baseline: the bare arithmetic, an interpreter that loads NumPy, and the HTTP
server's or gRPC's own health check.
"""

import argparse
import http.client
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from grpc_health.v1 import health_pb2, health_pb2_grpc

import store_agent as api
from shared import harness
from shared.wire import collator_pb2 as pb
from shared.wire.collator_pb2_grpc import CollatorStub
from shared.wire.transport import open_channel
from store_agent.partnership import outbound
from tests.benchmarks import generated, inputs
from tests.benchmarks.shops import sample_questions, timed_model
from tests.unit.http.running import AUTHORIZED, TOKEN, serving

BIN = Path(sys.executable).parent
SMALL = generated.Size(1500, 900, 9000, 700, 30_000)
ASKED = 40


def milliseconds(calls):
    """The median time of `calls`, as a cell of a table."""

    def once(call):
        start = time.perf_counter()
        call()
        return 1000 * (time.perf_counter() - start)

    median = statistics.median(map(once, calls))
    return f"{median:,.{2 if median < 10 else 0}f}"


def command(name, *arguments):
    return lambda: subprocess.run([BIN / name, *map(str, arguments)], check=True, capture_output=True)


def features(size, folder):
    """For each feature, a call in Python, a command and a request."""
    model, path = timed_model(size), folder / "model.npz"
    model.save(path)
    asked, out = sample_questions(model, ASKED), folder / "mail.csv"
    campaign = {"customers": model.customer_ids[:1000].tolist(), "wide": True}
    (folder / "recipients").write_text("\n".join(campaign["customers"]))
    with (
        serving(path, token=TOKEN) as client,
        closing(http.client.HTTPConnection(client.base_url.host, client.base_url.port)) as connection,
    ):

        def get(target):
            connection.request("GET", target, headers=AUTHORIZED)
            reply = connection.getresponse()
            assert (reply.read(), reply.status)[1] == 200, target

        def row(name, calls, commands, requests):
            connection.close()  # the server closes one that has been idle
            print(f"| {name} | {' | '.join(map(milliseconds, (calls, commands, requests)))} |", flush=True)

        arithmetic = [lambda: (model.item_factors @ model.customer_factors[0]).argpartition(-10)] * ASKED
        row(
            "baseline",
            arithmetic,
            [command("python", "-c", "import numpy")] * 3,
            [partial(get, "/health")] * ASKED,
        )
        for name, each in asked.items():
            commands = [command("store-agent", *one.command, "--model", path) for one in each[:3]]
            row(name, [one.call for one in each], commands, [partial(get, one.target) for one in each])
        flags = "--model", path, "--customers", folder / "recipients", "--wide", "--out", out
        row(
            "a campaign of 1,000",
            [partial(api.recommend_all, model, out, **campaign)] * 3,
            [command("store-agent", "export", "recommendations", *flags)],
            [lambda: client.post("/v1/exports/recommendations", json=campaign).raise_for_status()] * 3,
        )


def operation(folder):
    """The commands and calls of a partnership, on the small store."""
    orders = inputs.orders(folder, SMALL)[0]
    logs = inputs.write(folder / "logs.csv", inputs.LOGS, lambda: generated.visits(SMALL))
    with harness.pair(logs=logs, matching="shared-salt", clock=False) as pair:
        pair.train(orders, "--trials", 2)
        state = "--state", pair.collator_state
        for line in (
            ("store-agent", "--help"),
            ("collator", "--help"),
            ("store-agent", "inspect", orders),
            ("store-agent", "jobs", "--state", pair.store_state),
            ("collator", "status", *state),
            ("collator", "cohorts", *state),
            ("collator", "audit", *state),
            ("collator", "backup", *state, "--out", pair.directory / "backup"),
        ):
            print(f"| `{line[0]} {line[1]}` | {milliseconds([command(*line)] * 3)} |", flush=True)
        agreed = api.Agent(pair.store_state).state.partnership()
        with open_channel(agreed.address, agreed.authority, agreed.credential) as channel:
            stub, health = CollatorStub(channel), health_pb2_grpc.HealthStub(channel)
            for name, call in {
                "gRPC's health check": lambda: health.Check(health_pb2.HealthCheckRequest()),
                "`Hello`": lambda: stub.Hello(outbound.versions()),
                "`ListJobs`": lambda: stub.ListJobs(pb.Nothing()),
            }.items():
                print(f"| {name} | {milliseconds([call] * ASKED)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the small store only")
    sizes = [SMALL] if parser.parse_args().quick else [SMALL, generated.SIZES["retail"]]
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            print(
                f"| {size.customers:,} customers | Python, ms | command, ms | HTTP, ms |\n|---|---|---|---|"
            )
            features(size, Path(folder))
            print()
        print("| operation | ms |\n|---|---|")
        operation(Path(folder))


if __name__ == "__main__":
    main()
