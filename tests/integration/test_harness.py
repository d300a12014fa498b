"""The harness and the demo, as a test writer and a newcomer meet them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shared import harness
from shared.harness.plugin import DOZEN
from store_agent import load_model

DEMO = Path(sys.executable).with_name("sidelight-demo")


def test_a_dozen_customers_train_the_same_way_each_time(sidelight_pair, sidelight_sample):
    first = load_model(sidelight_pair.train(sidelight_sample.orders, "--trials", 3))
    with harness.pair(logs=sidelight_sample.logs, **DOZEN) as again:
        second = load_model(again.train(sidelight_sample.orders, "--trials", 3))
        assert np.array_equal(first.customer_factors, second.customer_factors)
        server = again.server
    assert server.poll() is not None
    assert not again.directory.exists()


@pytest.mark.sidelight(least_cohort=50)
def test_with_the_real_minimum_a_dozen_people_make_no_cohort(sidelight_pair, sidelight_sample):
    with pytest.raises(harness.CommandError, match="0 of 12 customers matched"):
        sidelight_pair.train(sidelight_sample.orders)
    assert sidelight_pair.tap.to_store()[-2].message.outcome.edition == 0


def test_the_demo_takes_several_logs_and_writes_a_model_and_a_report(tmp_path):
    sample = harness.write_sample(tmp_path, people=120)
    header, *rows = sample.logs.read_text().splitlines(keepends=True)
    halves = [tmp_path / "first.csv", tmp_path / "second.csv"]
    for half, part in zip(halves, (rows[: len(rows) // 2], rows[len(rows) // 2 :]), strict=True):
        half.write_text("".join([header, *part]))
    command = [DEMO, "--orders", sample.orders, "--logs", *halves, "--min-matched", "100"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Matched: 120 customers (100%), under the cohort release" in result.stdout
    assert "Test conditions" not in result.stderr
    assert len(load_model(tmp_path / "out" / "model.npz").customer_ids) == 120
    assert "<svg" in (tmp_path / "out" / "report.html").read_text()


def test_the_demo_names_a_missing_file(tmp_path):
    result = subprocess.run(
        [DEMO, "--orders", "a.csv", "--logs", "b.csv"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (1, "Error: No such file or directory: a.csv.\n")
