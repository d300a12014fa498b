"""Each everyday feature through each interface, on a small store and on one of the paper's retail size.

The first row of each interface is its baseline: an interpreter that loads NumPy, the bare arithmetic,
gRPC's own health check, or the HTTP server's.
"""

import argparse
import http.client
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from grpc_health.v1 import health_pb2, health_pb2_grpc

import store_agent as api
from shared import harness
from shared.harness.pairs import free_port
from shared.wire import collator_pb2 as pb
from shared.wire.collator_pb2_grpc import CollatorStub
from shared.wire.transport import open_channel
from store_agent.partnership import outbound
from tests.benchmarks import generated, inputs

BIN = Path(sys.executable).parent
SIZES = {"small": generated.Size(1500, 900, 9000, 700, 30_000), "large": generated.SIZES["retail"]}


def median(call, repeats):
    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    call()
    return statistics.median(once() for _ in range(repeats))


def command(name, *arguments):
    return lambda: subprocess.run([BIN / name, *map(str, arguments)], check=True, capture_output=True)


def through_commands(pair, orders, path, customer, items):
    model, state = ("--model", path), ("--state", pair.collator_state)
    yield "baseline: `python -c 'import numpy'`", command("python", "-c", "import numpy")
    yield "`store-agent --help`", command("store-agent", "--help")
    yield "`collator --help`", command("collator", "--help")
    yield "`store-agent recommend`", command("store-agent", "recommend", *model, customer)
    yield "`store-agent similar`", command("store-agent", "similar", *model, items[0])
    yield "`store-agent why`", command("store-agent", "why", *model, items[0], "--customer", customer)
    yield "`store-agent rerank`", command("store-agent", "rerank", *model, "--customer", customer, *items)
    yield "`store-agent inspect`", command("store-agent", "inspect", orders)
    yield "`store-agent jobs`", command("store-agent", "jobs", "--state", pair.store_state)
    yield "`collator status`", command("collator", "status", *state)
    yield "`collator audit`", command("collator", "audit", *state)
    yield "`collator backup`", command("collator", "backup", *state, "--out", pair.directory / "backup")


def through_python(path, customer, items):
    model = api.load_model(path)
    rows, columns = model.customer_factors, model.item_factors
    yield "baseline: NumPy scores and `argpartition`", lambda: (columns @ rows[0]).argpartition(-10)
    yield "`recommend`", lambda: api.recommend(model, customer)
    yield "`similar_items`", lambda: api.similar_items(model, items[0])
    yield "`explain`", lambda: api.explain(model, customer, items[0])
    yield "`rerank`", lambda: api.rerank(model, items, customer)


def through_grpc(pair):
    agreed = api.Agent(pair.store_state).state.partnership()
    with open_channel(agreed.address, agreed.authority, agreed.credential) as channel:
        stub, health = CollatorStub(channel), health_pb2_grpc.HealthStub(channel)
        yield "baseline: health check", lambda: health.Check(health_pb2.HealthCheckRequest())
        yield "`Hello`", lambda: stub.Hello(outbound.versions())
        yield "`ListJobs`", lambda: stub.ListJobs(pb.Nothing())


def through_http(pair, path, customer, items):
    port = free_port()
    server = pair.store_agent.start("serve", "--model", path, "--listen", f"127.0.0.1:{port}")
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.1)
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:

        def ask(target, body=None):
            def call():
                connection.request(
                    "POST" if body else "GET",
                    target,
                    body and json.dumps(body),
                    {"content-type": "application/json"},
                )
                reply = connection.getresponse()
                assert reply.status == 200, reply.read()
                reply.read()

            return call

        yield "baseline: `/health`", ask("/health")
        yield "`/v1/recommendations`", ask(f"/v1/recommendations?customer={customer}")
        yield "`/v1/similar`", ask(f"/v1/similar?item={items[0]}")
        yield "`/v1/why`", ask(f"/v1/why?customer={customer}&item={items[0]}")
        yield "`/v1/rerank`", ask("/v1/rerank", {"customer": customer, "results": items})


def measure(folder, size):
    """The browsing is a tenth of the paper's, since none of these features reads it."""
    orders = inputs.orders(folder, size)[0]
    logs = inputs.write(
        folder / f"thin-{size.customers}.csv",
        inputs.LOGS,
        lambda: generated.power_law(size.customers, size.hosts, size.visits // 10),
    )
    start = time.perf_counter()
    with harness.pair(logs=logs, matching="shared-salt", clock=False) as pair:
        times = {("harness", "start a pair, with its ingest"): time.perf_counter() - start}
        path = pair.train(orders, "--trials", 2)
        pair.collator("audit")
        model = api.load_model(path)
        asked = path, str(model.customer_ids[0]), [str(item) for item in model.item_ids[:50]]
        for interface, repeats, calls in (
            ("CLI", 3, through_commands(pair, orders, *asked)),
            ("Python", 50, through_python(*asked)),
            ("gRPC", 50, through_grpc(pair)),
            ("HTTP", 50, through_http(pair, *asked)),
        ):
            times |= {(interface, feature): median(call, repeats) for feature, call in calls}
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the small store only")
    names = ["small"] if parser.parse_args().quick else list(SIZES)
    with tempfile.TemporaryDirectory() as folder:
        columns = [measure(Path(folder), SIZES[name]) for name in names]
    print(
        f"| interface | feature | {' | '.join(f'{name}, ms' for name in names)} |\n|---|---|"
        + "---|" * len(names)
    )
    for row in columns[0]:
        cells = [f"{1000 * times[row]:,.{2 if times[row] < 0.01 else 0}f}" for times in columns]
        print(f"| {' | '.join([*row, *cells])} |")


if __name__ == "__main__":
    main()
