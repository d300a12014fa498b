"""Evaluation against a real collator."""

import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from shared import harness
from shared.recipe.options import TrainOptions
from store_agent import Agent, EvaluationOptions
from store_agent.evaluation import curves

BRIEF = TrainOptions(factors=16, trials=1)
BRIEF_FLAGS = ["--factors", 16, "--trials", 1]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return harness.write_sample(tmp_path_factory.mktemp("sample"), people=600)


@pytest.fixture(scope="module")
def running(sample):
    with harness.pair(logs=sample.logs, least_cohort=25, collator_seed=1, store_seed=2) as running:
        yield running


def headers(running):
    parts = [tapped.message for tapped in running.tap.to_collator() if tapped.method == "Upload"]
    return [part.header for part in parts if part.HasField("header")]


def test_the_command_uploads_nothing_hidden_and_reports_what_crossed(running, sample, tmp_path):
    running.tap.clear()
    flags = ["--quick", "--hold-out", "random", "--k", 5, "--note", "Generated.", *BRIEF_FLAGS]
    printed = running.store_agent("evaluate", sample.orders, "--out", tmp_path / "worth.html", *flags).stdout
    figures = json.loads((tmp_path / "worth.json").read_text())
    html = (tmp_path / "worth.html").read_text("utf-8")
    assert printed.startswith("Browsing helps") and "list of 5 " in printed
    assert figures["verdict"]["headline"] in html and "Generated." in html and "@example.com" not in html

    counts, purchases = figures["counts"], Agent(running.store_state).read(sample.orders).purchases.nnz
    assert (counts["matched"], counts["purchases"]) == (600, purchases)
    visible = purchases - counts["test_customers"] - counts["cold_customers"]
    assert [(job.purchases, job.placebo) for job in headers(running)] == [(visible, False), (visible, True)]
    crossed = figures["exchange"]["traffic"].values()
    sent = sum(traffic["size"] for traffic in crossed if traffic["direction"] == "sent")
    assert sent == sum(len(tapped.content) for tapped in running.tap.to_collator())


def test_sweeps_reuse_the_tuned_settings_and_none_are_stored(running, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(curves, "COVERAGES", (0.5,))
    monkeypatch.setattr(curves, "HISTORY_SHARES", (0.25,))
    running.tap.clear()
    agent = Agent(running.store_state)
    result = agent.evaluate(sample.orders, BRIEF, EvaluationOptions(hold_out="random"))
    assert result.curves.coverage[0].gain.low > 0 and result.curves.learning[0].gain.low > 0
    # No `train` has run, so this one has settings to send only if `evaluate` stored some.
    agent.train(sample.orders, tmp_path / "model.npz", BRIEF, tune=False)
    assert [bool(job.settings) for job in headers(running)] == [False, False, True, True, False]


def test_by_default_it_cuts_by_date_and_keeps_the_cut_from_a_cohort_collator(running, sample):
    running.tap.clear()
    agent = Agent(running.store_state)
    result, orders = (
        agent.evaluate(sample.orders, BRIEF, EvaluationOptions(quick=True)),
        agent.read(sample.orders),
    )
    earlier = orders.before(int(datetime.fromisoformat(result.cut).timestamp())).purchases.nnz
    assert max(job.purchases for job in headers(running)) == earlier < orders.purchases.nnz
    assert (
        not any(job.before for job in headers(running))
        and "cannot leave out" in result.verdict.explanation[-1]
    )


def test_a_store_on_its_own_needs_no_state(sample, tmp_path):
    command = [
        Path(sys.executable).with_name("store-agent"),
        "evaluate",
        sample.orders,
        *map(str, BRIEF_FLAGS),
    ]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 2
    printed = subprocess.run(
        [*command, "--alone", "--json"], cwd=tmp_path, capture_output=True, check=True
    ).stdout
    figures = json.loads(printed)
    assert figures["exchange"] is None and figures["cut"] and {"alone", "recent"} < figures["models"].keys()
    assert "rowsing" not in (tmp_path / "report.html").read_text("utf-8")


def test_too_few_matched_people_end_it_with_advice_and_no_report(running, tmp_path):
    few = harness.write_sample(tmp_path / "few", people=30)
    result = running.store_agent(
        "evaluate", few.orders, "--hold-out", "random", "--out", tmp_path / "report.html", check=False
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "A job needs 500 matched customers, and these orders have 30" in result.stderr
    assert not list(tmp_path.glob("report.*"))
