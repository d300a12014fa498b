"""Evaluation against a real collator."""

import json

import pytest

from shared import harness
from shared.recipe.options import TrainOptions
from store_agent import Agent
from store_agent.evaluation import curves

BRIEF = TrainOptions(factors=16, trials=1)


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
    flags = [
        "--quick",
        "--hold-out",
        "latest",
        "--k",
        5,
        "--note",
        "Generated.",
        "--factors",
        16,
        "--trials",
        1,
    ]
    printed = running.store_agent("evaluate", sample.orders, "--out", tmp_path / "worth.html", *flags).stdout
    figures = json.loads((tmp_path / "worth.json").read_text())
    html = (tmp_path / "worth.html").read_text("utf-8")
    assert printed.startswith("Browsing helps") and "A list of 5 " in printed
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
    result = agent.evaluate(sample.orders, BRIEF)
    assert result.curves.coverage[0].gain.low > 0 and result.curves.learning[0].gain.low > 0
    # No `train` has run, so this one has settings to send only if `evaluate` stored some.
    agent.train(sample.orders, tmp_path / "model.npz", BRIEF, tune=False)
    assert [bool(job.settings) for job in headers(running)] == [False, False, True, True, False]


def test_too_few_matched_people_end_it_with_advice_and_no_report(running, tmp_path):
    few = harness.write_sample(tmp_path / "few", people=30)
    result = running.store_agent("evaluate", few.orders, "--out", tmp_path / "report.html", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "30 of 30 customers matched; a job needs 500" in result.stderr
    assert not list(tmp_path.glob("report.*"))
