"""Clients that send too much or read too little, against a real server."""

import json
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.unit.http.running import TOKEN, eventually, serving
from tests.unit.model import shop

IMPATIENT = """
import time
import store_agent.http.options as options, store_agent.recommending.exporting as exporting
from store_agent.cli import main

def export_slowly(*_):
    print("Exporting", flush=True)
    time.sleep(600)

options.MAX_REQUEST_SECONDS, exporting.export_implicit = 2, export_slowly
main()
"""
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def get(target):
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    path = tmp_path_factory.mktemp("connections") / "model.npz"
    shop.model().save(path)
    command = [sys.executable, "-c", IMPATIENT]
    with serving(path, token=TOKEN, command=command, exit_status=130) as client:
        yield client
        # Ctrl-C, while an export is being prepared that would take ten minutes.
        with connect(client) as connection:
            connection.sendall(get("/v1/exports/implicit"))
            eventually(lambda: "Exporting" in path.with_name("server.log").read_text())
            client.process.send_signal(signal.SIGINT)
            client.process.wait(60)
    assert "Traceback" not in path.with_name("server.log").read_text()


def connect(client):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(90)
    connection.connect((client.base_url.host, client.base_url.port))
    return connection


def is_connected(server, connection):
    return any(held.raddr == connection.getsockname() for held in server.net_connections())


def test_pipelined_requests_are_all_answered_in_order(client):
    upgrade = HEALTH.replace(b"\r\n\r\n", b"\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n")
    offsets = [number % 50 for number in range(300)]
    with connect(client) as connection:
        connection.sendall(upgrade + b"".join(get(f"/v1/recommendations?n=1&offset={at}") for at in offsets))
        replies, answers = connection.makefile("rb"), []
        for _ in range(1 + len(offsets)):
            head = dict(line.split(b" ", 1) for line in iter(replies.readline, b"\r\n"))
            answers.append(json.loads(replies.read(int(head[b"content-length:"]))))
    assert [answer["next_offset"] - 1 for answer in answers[1:]] == offsets


def test_clients_that_pipeline_and_read_nothing_cost_little_and_are_closed(client):
    server = psutil.Process(client.process.pid)
    before = most = server.memory_info().rss
    connections = [connect(client) for _ in range(4)]
    for connection in connections:
        with suppress(ConnectionError):
            connection.sendall(HEALTH * (1_000_000 // len(HEALTH)))
    deadline = time.monotonic() + 90
    while any(is_connected(server, connection) for connection in connections):
        assert time.monotonic() < deadline
        most = max(most, server.memory_info().rss)
        time.sleep(0.05)
    for connection in connections:
        connection.close()
    assert most - before < 40 * 2**20  # parsed at once, these requests take about 300 MB


@pytest.mark.parametrize("after", [b"", HEALTH])
def test_a_stalled_export_is_closed_with_its_file(client, after):
    server = psutil.Process(client.process.pid)
    with connect(client) as connection:
        connection.sendall(get("/v1/exports/recommendations?n=100") + after)
        assert b" 200 " in connection.recv(100)
        eventually(lambda: not is_connected(server, connection))
        eventually(lambda: not any("sidelight-" in path for path in open_files(server)), 20)


def open_files(server):
    """psutil's own list leaves out deleted files."""
    for entry in Path(f"/proc/{server.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            yield str(entry.readlink())


def test_failure_counters_exist_before_the_first_failure(client):
    metrics = client.get("/metrics").text
    assert 'sidelight_http_requests_total{route="/v1/rerank",status="500"} 0.0' in metrics
    assert 'sidelight_answers_total{basis="basket"} 0.0' in metrics
    assert "sidelight_model_load_failures_total 0.0" in metrics
