"""A link that breaks, a collator that is crowded or frozen, and one that cannot train."""

import resource
import signal
import socket
from contextlib import ExitStack

import pytest

from shared.errors import StateError
from shared.harness.processes import finish
from shared.wire.limits import CHUNK_BYTES
from store_agent import Agent
from tests.operation.faults import Relay, events, factors, needs_proc, wait_for
from tests.operation.test_server import scrape
from tests.scripted import planted, run_job

FEW_FILES = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
"""
NO_FILES_AT_FIRST = """
import errno, os
from collator_service.server.service import Service
honest, failures = Service.ListJobs, iter(range(3))
def short(*arguments):
    if next(failures, None) is None:
        return honest(*arguments)
    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
Service.ListJobs = short
"""
NO_SOLVER = """
import os, sys
if any(argument.endswith(".forkserver") for argument in sys.orig_argv):
    os._exit(134)
"""


def port_of(site):
    return int(site.pair.address.rpartition(":")[2])


def test_a_download_resumes_where_it_was_cut(site, monkeypatch, request):
    relay = Relay(port_of(site))
    request.addfinalizer(relay.close)
    monkeypatch.setenv("SIDELIGHT_COLLATOR_ADDRESS", relay.address)
    baskets = {customer: [n, 1500] for n, customer in enumerate(site.sample.customers)}
    shares = []

    def cut(stage, done):
        if stage == "Downloading":
            if not shares:
                site.traps.caught("download")
                relay.cut()
                site.traps.release()
            shares.append(done)

    site.traps.arm("download")
    got = run_job(site.pair.store_state, baskets, progress=cut)
    size = got.customer_factors.nbytes + got.item_factors.nbytes
    assert shares == [CHUNK_BYTES / size, 1]
    assert got.traffic["DownloadRequest"].messages == 2


def test_idle_connections_fail_no_job(site):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    expected = factors(site.model)
    with planted(site.pair, FEW_FILES), ExitStack() as idle:
        site.traps.arm("training")
        training = site.start_training()
        site.traps.caught("training", training)
        for _ in range(1100):
            idle.enter_context(socket.create_connection(("127.0.0.1", port_of(site))))
        site.traps.release()
        finish(training)
    assert factors(site.model) == expected


def test_a_collator_without_descriptors_is_waited_for(site, monkeypatch):
    monkeypatch.setenv("SIDELIGHT_CONNECT_SECONDS", "0.01")
    with planted(site.pair, NO_FILES_AT_FIRST):
        assert Agent(site.pair.store_state).jobs()
        assert scrape(site.metrics)["sidelight_calls_total", "ListJobs", "busy"] == 3


@needs_proc
@pytest.mark.parametrize("stage", ["matching", "upload", "training"])
def test_ctrl_c_does_not_wait_for_a_frozen_collator(site, stage):
    Agent(site.pair.store_state).rotate_key()  # so that there is something to match
    site.traps.arm(stage)
    training = site.start_training()
    site.traps.caught(stage, training)
    site.pair.server.send_signal(signal.SIGSTOP)
    try:
        training.send_signal(signal.SIGINT)
        _, errors = training.communicate(timeout=15)  # a call's own deadline is 120 s
    finally:
        site.pair.server.send_signal(signal.SIGCONT)
    assert training.returncode and "Traceback" not in errors


def test_a_server_that_cannot_train_is_not_healthy_and_its_counts_start_at_zero(site):
    with planted(site.pair, NO_SOLVER):
        with pytest.raises(StateError, match="cannot run jobs"):
            site.collator.check_health()
        wait_for(lambda: events(site.pair.collator_log, "loading_error"))
        counts = scrape(site.metrics)
    assert counts["sidelight_failures_total", "loading_error"] >= 1
    assert counts["sidelight_failures_total", "job_error"] == 0
    assert counts["sidelight_finished_jobs_total", "out_of_memory"] == 0
    assert counts["sidelight_calls_total", "Upload", "collator_failed"] == 0


def test_a_server_is_not_healthy_while_a_database_is_missing(site):
    ledger = site.collator.state.editions
    site.collator.audit()  # waits for the last job to let go of it
    moved = ledger.rename(ledger.with_name("moved"))
    try:
        wait_for(lambda: not site.collator.is_serving())
    finally:
        moved.rename(ledger)
    wait_for(site.collator.is_serving)
