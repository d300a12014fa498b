"""What a supervisor and a monitor see: health, metrics, the log, settings, and a clean stop."""

import http.client
import re
import socket
import stat
from datetime import datetime
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from collator_service import Collator
from collator_service.settings import CollatorSettings
from shared.errors import InputError, StateError
from store_agent import Agent
from store_agent.partnership.settings import AgentSettings
from tests.operation.faults import (
    descendants,
    events,
    everything_in,
    free_address,
    is_alive,
    needs_proc,
    wait_for,
)
from tests.operation.test_queue import submit

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/operation.md").read_text()


def scrape(address):
    connection = http.client.HTTPConnection(address)
    connection.request("GET", "/metrics")
    families = text_string_to_metric_families(connection.getresponse().read().decode())
    connection.close()
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@needs_proc
def test_sigterm_stops_cleanly_and_the_next_server_finishes_the_job(site):
    assert site.pair.collator("health").stdout == "serving\n"
    site.traps.arm("training")
    job = submit(agent := Agent(site.pair.store_state), site.sample.orders)
    site.traps.caught("training")
    wait_for(lambda: scrape(site.metrics)["sidelight_jobs", "running"] == 1)
    server, workers = site.pair.server, descendants(site.pair.server.pid)

    site.pair.stop_collator()
    assert server.returncode == 0
    assert workers and not any(map(is_alive, workers))
    assert events(site.pair.collator_log)[-1]["event"] == "stopped"
    assert not site.collator.is_serving()

    site.traps.release()
    site.pair.start_collator()
    assert site.ended(job) == "done"
    agent.cancel(job)
    wait_for(lambda: scrape(site.metrics).get(("sidelight_finished_jobs_total", "done")) == 1)
    wait_for(lambda: scrape(site.metrics)["sidelight_jobs", "running"] == 0)
    assert scrape(site.metrics)["sidelight_job_seconds_count",] == 1
    assert scrape(site.metrics)["sidelight_calls_total", "Close", "ok"] == 1


def test_a_failure_inside_a_worker_is_counted(site):
    site.traps.arm("training")
    job = submit(Agent(site.pair.store_state), site.sample.orders)
    site.traps.caught("training")
    (folder,) = site.collator.state.partners.glob(f"*/{job}")
    (folder / "result").mkdir(mode=0o700)
    site.traps.release()
    assert site.ended(job) == "collator_failed"
    wait_for(lambda: scrape(site.metrics).get(("sidelight_failures_total", "job_error")) == 1)
    Agent(site.pair.store_state).cancel(job)  # deletes the planted folder


def test_the_log_is_json_lines(site):
    lines = site.pair.collator_log.read_text().split("\n")[:-1]
    assert [line for line in lines if not line.startswith(("{", "Test conditions"))] == []
    logged = events(site.pair.collator_log)
    assert all(datetime.fromisoformat(event["time"]).tzinfo for event in logged)
    story = [e["event"] for e in logged if e.get("job") == site.collator.jobs()[-1].job]
    assert sorted(story) == ["job_finished", "job_queued", "job_started"]


def test_only_the_owner_can_read_state_invites_and_models(site):
    pair = site.pair
    states = [pair.collator_state, pair.store_state]
    paths = [
        *states,
        *(path for state in states for path in everything_in(state)),
        *pair.directory.glob("*.invite"),
    ]
    assert site.model in paths and pair.collator_state / "authority.json" in paths
    modes = {}
    for path in paths:
        try:
            modes[path] = stat.S_IMODE(path.stat().st_mode)
        except FileNotFoundError:  # SQLite's side files come and go
            continue
    assert [path for path, mode in modes.items() if mode & 0o077] == []


def test_a_second_server_is_refused(site):
    with pytest.raises(StateError, match="already serving"), site.collator.serving():
        pass


def test_a_taken_metrics_port_is_named(tmp_path, monkeypatch):
    Collator.init(tmp_path, free_address())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("SIDELIGHT_METRICS_LISTEN", f"127.0.0.1:{taken.getsockname()[1]}")
        with pytest.raises(StateError, match="metrics_listen"), Collator(tmp_path).serving():
            pass


def test_the_environment_overrides_the_settings_file(tmp_path, monkeypatch):
    (tmp_path / "settings.toml").write_text("workers = 3\nretention_days = 30\n")
    assert Collator.init(tmp_path, "collator.example.com:7443").settings.workers == 3
    monkeypatch.setenv("SIDELIGHT_WORKERS", "5")
    monkeypatch.setenv("SIDELIGHT_DENY_HOSTS", '["clinic.example"]')
    settings = Collator(tmp_path).settings
    assert (settings.workers, settings.retention_days, settings.deny_hosts) == (5, 30, ("clinic.example",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("patience_second = 5", "patience_second, which is no setting.*patience_seconds"),
        ("connect_seconds = 0", "connect_seconds"),
        ("a b", "TOML"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, cause):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        AgentSettings.load(tmp_path)


def test_init_names_a_settings_file_in_utf16_and_makes_nothing(tmp_path):
    (tmp_path / "settings.toml").write_text("workers = 3", "utf-16")
    with pytest.raises(InputError, match="not in UTF-8"):
        Collator.init(tmp_path, "collator.example.com:7443")
    assert [path.name for path in tmp_path.iterdir()] == ["settings.toml"]


def test_the_reference_names_every_setting_event_and_metric():
    source = "".join(path.read_text() for path in (ROOT / "collator_service").rglob("*.py"))
    logged = re.findall(r'events\.(?:event|failure)[(,]\s*"(\w+)"', source)
    metrics = re.findall(r'(?:Counter|Gauge|Histogram)\(\s*"(sidelight_\w+)"', source)
    assert "stopped" in logged and "sidelight_jobs" in metrics
    names = {*logged, *metrics, *CollatorSettings.model_fields, *AgentSettings.model_fields}
    assert [name for name in names if not re.search(f"`{name}(_total)?`", REFERENCE)] == []
