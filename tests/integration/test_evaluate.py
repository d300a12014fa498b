"""`store-agent evaluate` against a real collator."""

import json

import pytest

from shared import harness
from store_agent import Agent

BRIEF = ("--factors", 16, "--trials", 1)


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


def test_a_full_evaluation_uploads_nothing_hidden_and_reports_what_crossed(running, sample, tmp_path):
    running.tap.clear()
    out = tmp_path / "worth.html"
    printed = running.store_agent.json(
        "evaluate", sample.orders, "--out", out, "--note", "Generated.", *BRIEF
    )
    assert printed == json.loads(out.with_suffix(".json").read_text())
    assert printed["verdict"]["outcome"] == "helps"
    assert (len(printed["curves"]["coverage"]), len(printed["curves"]["learning"])) == (7, 5)
    html = out.read_text("utf-8")
    assert printed["verdict"]["headline"] in html and "Generated." in html and "@example.com" not in html

    counts, jobs = printed["counts"], headers(running)
    assert (counts["matched"], counts["purchases"]) == (
        600,
        Agent(running.store_state).read(sample.orders).purchases.nnz,
    )
    assert jobs[0].purchases == counts["purchases"] - counts["test_customers"] - counts["cold_customers"]
    assert [(job.placebo, bool(job.settings)) for job in jobs] == [(False, False), (True, False)] + [
        (False, True)
    ] * 10
    for kind, method, tapped in (
        ("UploadPart", "Upload", running.tap.to_collator()),
        ("FactorChunk", "Download", running.tap.to_store()),
    ):
        on_the_wire = sum(len(message.content) for message in tapped if message.method == method)
        assert printed["exchange"]["traffic"][kind]["size"] == on_the_wire


def test_a_quick_one_prints_the_verdict_and_leaves_the_stored_settings(running, sample, tmp_path):
    running.tap.clear()
    flags = ("--out", tmp_path / "report.html", "--quick", "--hold-out", "latest", "--k", 5, *BRIEF)
    printed = running.store_agent("evaluate", sample.orders, *flags).stdout
    assert printed.startswith("Browsing helps") and "A list of 5 " in printed
    assert len(headers(running)) == 2
    # No `train` has run, so `--no-tune` has settings to send only if `evaluate` stored some.
    running.train(sample.orders, "--no-tune", *BRIEF)
    assert not headers(running)[2].settings


def test_too_few_matched_people_end_it_with_advice_and_no_report(running, tmp_path):
    few = harness.write_sample(tmp_path / "few", people=30)
    result = running.store_agent("evaluate", few.orders, "--out", tmp_path / "report.html", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "30 of 30 customers matched; a job needs 500" in result.stderr
    assert not list(tmp_path.glob("report.*"))
