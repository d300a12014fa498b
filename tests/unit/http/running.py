"""A real `store-agent serve` process on loopback."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from shared.harness.pairs import free_port

AGENT = [sys.executable, "-c", "from store_agent.cli import main; main()"]
TOKEN = "a-token-for-tests-only"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def serving(model, *flags, token=None, command=AGENT, scheme="http", verify=True, exit_status=0):
    """Yields a client. The server's output goes to `server.log` beside the model."""
    address, log = f"127.0.0.1:{free_port()}", model.with_name("server.log")
    environment = {name: value for name, value in os.environ.items() if name != "SIDELIGHT_TOKEN"}
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "serve", "--model", model, "--listen", address, *flags],
            stdout=output,
            stderr=output,
            env=environment | ({"SIDELIGHT_TOKEN": token} if token else {}),
        )
    try:
        eventually(lambda: '"event": "serving"' in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with httpx.Client(
            base_url=f"{scheme}://{address}", headers=headers, timeout=90, trust_env=False, verify=verify
        ) as client:
            client.get("/health")
            client.process = process
            yield client
    finally:
        process.terminate()
        try:
            status = process.wait(60)
        finally:
            process.kill()
    assert status == exit_status, log.read_text()
