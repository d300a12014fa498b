"""The harness and the demo, as a test writer and a newcomer meet them."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from collator_service import Collator
from shared import harness
from shared.errors import InputError
from shared.harness import plugin
from shared.harness.plugin import DOZEN
from store_agent import load_model

DEMO = Path(sys.executable).with_name("sidelight-demo")

pytestmark = pytest.mark.sidelight(settings={"deny_hosts": ["clinic.example"]})


def demo(folder, *arguments):
    return subprocess.run([DEMO, *arguments], cwd=folder, capture_output=True, text=True)


def test_a_dozen_customers_train_the_same_way_each_time(sidelight_pair, sidelight_sample):
    first = load_model(sidelight_pair.train(sidelight_sample.orders, "--trials", 3))
    with harness.pair(logs=sidelight_sample.logs, **DOZEN) as again:
        second = load_model(again.train(sidelight_sample.orders, "--trials", 3))
        assert np.array_equal(first.customer_factors, second.customer_factors)
        server, unread = again.server, again.store_agent.start("status")
    assert server.poll() is not None
    assert unread.stdout.closed and unread.stderr.closed
    assert not again.directory.exists()


@pytest.mark.sidelight(least_cohort=50)
def test_with_the_real_minimum_a_dozen_people_make_no_cohort(sidelight_pair, sidelight_sample):
    with pytest.raises(harness.CommandError, match="A job needs 6 matched"):
        sidelight_pair.train(sidelight_sample.orders)
    assert sidelight_pair.tap.to_store()[-2].message.outcome.edition == 0
    # The module's mark holds beside the test's, and for the Python API too.
    assert Collator(sidelight_pair.collator_state).settings.deny_hosts == ("clinic.example",)


def test_a_second_store_has_the_pairs_minimum_and_mistakes_are_named(sidelight_pair, sidelight_sample):
    pair = sidelight_pair
    pair.add_store("second")(
        "train", sidelight_sample.orders, "--out", pair.directory / "m.npz", "--trials", 1
    )
    with pytest.raises(
        harness.CommandError, match=r"(?s)^`collator jobs` exited with 2.*Usage: collator jobs"
    ):
        pair.collator("jobs", "--colour")
    with pytest.raises(ValueError, match="is running"):
        pair.start_collator()
    with pytest.raises(InputError, match="earlier pair"), harness.pair(directory=pair.directory):
        pass


def test_plain_customer_numbers_match_nobody_by_default_as_in_production(sidelight_sample):
    for path in sidelight_sample.orders, sidelight_sample.logs:
        path.write_text(path.read_text().replace("@example.com", ""))
    with (
        harness.pair(logs=sidelight_sample.logs, **DOZEN) as running,
        pytest.raises(harness.CommandError, match="e-mail"),
    ):
        running.train(sidelight_sample.orders, "--trials", 1)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(harness.CommandError, match="wokers"), harness.pair(settings={"wokers": 2}):
        pass


def test_the_plugin_file_imports_nothing_of_ours_until_a_fixture_is_used():
    script = f"import runpy, sys; runpy.run_path({plugin.__file__!r}); assert 'shared' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def halves(table, column, renamed):
    header, *rows = table.read_text().splitlines(keepends=True)
    paths = [table.with_stem(f"{table.stem}-{n}") for n in (1, 2)]
    for path, part in zip(paths, (rows[: len(rows) // 2], rows[len(rows) // 2 :]), strict=True):
        path.write_text("".join([header.replace(column, renamed), *part]))
    return paths


def test_the_demo_takes_several_files_with_odd_columns_and_writes_a_model_and_a_report(tmp_path):
    sample = harness.write_sample(str(tmp_path), people=120)
    sample.logs.write_text(re.sub(r",20\d\d-\d\d-\d\dT", ",2011-03-01T", sample.logs.read_text()))
    (crowd := tmp_path / "crowd.csv").write_text(
        "wer,host\n" + "".join(f"p{n},h{n % 9}.example.com\n" for n in range(10_400))
    )
    result = demo(
        tmp_path,
        *("--orders", *halves(sample.orders, "item_id", "the thing")),
        *("--logs", crowd, *halves(sample.logs, "user_id", "wer")),
        *(
            "--train-options",
            "--item-column 'the thing' --trials 2",
            "--ingest-options",
            "--person-column wer",
        ),
        *("--min-matched", "100"),
    )
    assert result.returncode == 0, result.stderr
    assert "People: 10,520 in these rows" in result.stdout
    assert "Matched: 120 customers (100%), under the cohort release" in result.stdout
    assert "Test conditions" not in result.stderr
    assert len(load_model(tmp_path / "out" / "model.npz").customer_ids) == 120
    assert "<svg" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--orders", "a.csv", "--logs", "b.csv"], "No such file or directory: a.csv."),
        (["--out", os.devnull], f"The folder {os.devnull} does not exist. Create it, or name another."),
    ],
)
def test_the_demo_names_a_wrong_path_before_it_starts(tmp_path, arguments, message):
    result = demo(tmp_path, *arguments)
    assert (result.returncode, result.stderr) == (1, f"Error: {message}\n")


def test_a_stopped_demo_leaves_no_files_not_even_those_of_a_killed_one(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(scratch)}, "stdout": subprocess.PIPE}
    for number in signal.SIGKILL, signal.SIGTERM:
        with subprocess.Popen([DEMO], **options) as process:
            assert b"generated" in process.stdout.readline()
            assert any(scratch.iterdir())
            process.send_signal(number)
    assert not any(scratch.iterdir())
