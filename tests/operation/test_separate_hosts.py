"""The installed commands on two hosts, made of network namespaces, through a partition."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from collator_service import Collator
from tests.operation.faults import (
    BIN,
    QUICK,
    draws,
    events,
    plain_environment,
    started,
    wait_for,
)

COLLATOR, STORE = "192.0.2.1", "192.0.2.2"


class Host:
    def __init__(self, role):
        self.name = f"sidelight-test-{os.getpid()}-{role}"

    def command(self, *arguments):
        return ["ip", "netns", "exec", self.name, *map(str, arguments)]

    def run(self, *arguments, **options):
        return subprocess.run(self.command(*arguments), text=True, capture_output=True, **options)

    def partition(self, verdict):
        """Cut this host off. `drop` loses packets in silence; `reject` answers them with a reset."""
        chain = f"chain in {{ type filter hook input priority 0; meta l4proto tcp counter {verdict}; }}"
        self.heal()
        self.run("nft", "-f", "-", input=f"table inet partition {{\n{chain}\n}}\n", check=True)

    def heal(self):
        self.run("nft", "flush", "ruleset", check=True)

    def has_refused_packets(self):
        return "packets 0 " not in self.run("nft", "list", "ruleset", check=True).stdout


@pytest.fixture
def hosts():
    if not (shutil.which("ip") and shutil.which("nft")):
        pytest.skip("needs iproute2 and nftables")
    collator, store = Host("collator"), Host("store")
    with ExitStack() as stack:
        try:
            for host in (collator, store):
                subprocess.run(["ip", "netns", "add", host.name], check=True, capture_output=True)
                stack.callback(subprocess.run, ["ip", "netns", "delete", host.name])
            cable = f"ip link add name wire type veth peer name wire netns {store.name}"
            collator.run(*cable.split(), check=True)
            collator.partition("reject with tcp reset")
            collator.heal()
        except subprocess.CalledProcessError:
            pytest.skip("needs the right to make network namespaces, with veth and nftables")
        for host, address in ((collator, COLLATOR), (store, STORE)):
            host.run("ip", "address", "add", f"{address}/24", "dev", "wire", check=True)
            for link in ("lo", "wire"):
                host.run("ip", "link", "set", link, "up", check=True)
        yield collator, store


def test_training_outlasts_a_partition_or_fails_clearly(hosts, crowd, traps, tmp_path):
    (there, here), model, log = hosts, tmp_path / "model.npz", tmp_path / "collator.log"
    collator = Collator.init(tmp_path / "collator", f"{COLLATOR}:7443")
    collator.ingest([crowd.logs])
    collator.invite("shop", tmp_path / "invite")
    environment = plain_environment() | traps.environment | {"SIDELIGHT_STATE": str(tmp_path / "store")}
    train = (BIN / "store-agent", "train", crowd.orders, "--out", model, *QUICK)
    serve = there.command(BIN / "collator", "serve", "--state", collator.state.root)

    with log.open("w") as file, started(serve, env=environment, stderr=file) as server:
        wait_for(lambda: events(log, "serving"), server)
        here.run(BIN / "store-agent", "join", tmp_path / "invite", env=environment, check=True)

        traps.arm("training")
        with started(here.command(*train), env=environment, stderr=subprocess.PIPE) as training:
            traps.caught("training", training)
            drawn = draws(collator.state.root)
            here.partition("drop")
            traps.release()
            wait_for(lambda: events(log, "job_finished"), training)
            wait_for(here.has_refused_packets)
            there.partition("reject with tcp reset")  # as after a firewall has lost the connection's state
            here.heal()
            assert any("Waiting for the collator" in line for line in training.stderr)
            assert not model.exists()
            there.heal()
            assert training.wait() == 0
        assert [(job.state, job.matched) for job in collator.jobs()] == [("done", 600)]
        assert draws(collator.state.root) == drawn

        last_good = model.read_bytes()
        there.partition("reject with tcp reset")
        failed = here.run(*train, env=environment | {"SIDELIGHT_CONNECT_SECONDS": "0.5"})
        assert failed.returncode == 1
        assert f"The collator at {COLLATOR}:7443 does not answer" in failed.stderr
        assert model.read_bytes() == last_good
