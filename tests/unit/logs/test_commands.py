import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from collator_service import Collator
from collator_service.cli.logs import commands

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDELIGHT_RETENTION_DAYS", "10000")
    Collator.init(tmp_path / "state", "localhost:7443")

    def run(command, name, *flags):
        arguments = [command, "--state", str(tmp_path / "state"), str(SAMPLES / name), *flags]
        return CliRunner().invoke(commands, arguments, catch_exceptions=False).stdout

    return run


def test_ingest_gives_its_account_and_says_when_rows_expire(run):
    said = run("ingest", "squid.log")
    assert "5 read, 3 used, 2 skipped" in said and "squid.log line 5" in said
    assert re.search(r"expire on 20\d\d-\d\d-\d\d", said)
    assert "Nothing was stored." in run("ingest", "squid.log")
    report = json.loads(run("ingest", "queries.tsv", "--json"))
    assert (report["rows"], report["people"], report["skipped"]) == (5, 2, {"no host, query or topic": 1})


def test_link_points_to_the_option_for_national_phones(run):
    assert "--phone-region" in run("link", "ids.csv")
    report = json.loads(run("link", "ids.csv", "--phone-region", "GB", "--json"))
    assert (report["people"], report["forgotten"], len(report["unused_contacts"])) == (2, 0, 1)
