import json
import subprocess
import sys
from dataclasses import asdict

import pytest
from typer.testing import CliRunner

from shared.cli.console import application
from shared.errors import InputError
from store_agent.cli import export, recommend
from store_agent.recommending.audiences import audience
from store_agent.recommending.options import Filters, SearchOptions
from store_agent.recommending.recommend import bought_together, buy_again, new_items, similar_items, trending
from store_agent.recommending.recommend import recommend as ask
from store_agent.recommending.rerank import rerank
from store_agent.recommending.why import explain
from tests.unit.model import shop
from tests.unit.model.shop import customer, sku

MODEL = shop.model()
APP = application("")
APP.add_typer(recommend.commands)
APP.add_typer(export.commands)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.npz")
    return lambda line: CliRunner().invoke(APP, f"{line} --model model.npz", catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"recommend {customer(1)} -n 3 --offset 2", ask(MODEL, customer(1), 3, offset=2)),
        (
            f"recommend --basket {sku(1)} --repeats",
            ask(MODEL, basket=[sku(1)], filters=Filters(repeats=True)),
        ),
        ("recommend --referrer spring-sale", ask(MODEL, referrer="spring-sale")),
        ("recommend --category 'Aisle 1'", ask(MODEL, filters=Filters(categories=("Aisle 1",)))),
        (f"similar {sku(1)}", similar_items(MODEL, sku(1))),
        (
            f"together {sku(1)} {sku(5)} --customer {customer(2)} --pin {sku(3)} --no-variety",
            bought_together(MODEL, [sku(1), sku(5)], customer=customer(2), filters=Filters(pin=(sku(3),))),
        ),
        (f"again {customer(1)} -n 2", buy_again(MODEL, customer(1), 2)),
        ("trending --offset 1", trending(MODEL, offset=1)),
        ("new", new_items(MODEL)),
        (f"why {sku(1)} --customer {customer(1)}", explain(MODEL, customer(1), sku(1))),
        (
            f"rerank {sku(0)} {sku(1)} --session {sku(5)} --personal 0.9",
            rerank(MODEL, [sku(0), sku(1)], session=[sku(5)], options=SearchOptions(personal=0.9)),
        ),
    ],
)
def test_each_command_prints_the_python_answer(run, line, expected):
    assert json.loads(run(f"{line} --json").stdout) == asdict(expected)
    shown = getattr(expected, "items", None) or expected.because
    assert [row.split("\t")[0] for row in run(line).stdout.splitlines()] == [scored.item for scored in shown]


def test_a_stranger_is_told_on_standard_error(run):
    result = run("recommend stranger")
    assert "does not know this customer" in result.stderr
    assert "popularity" in result.stderr
    assert len(result.stdout.splitlines()) == 10


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (f"why {sku(1)} --customer stranger", "does not know this customer"),
        (f"rerank {sku(1)} --customer stranger", "does not know this customer"),
        (f"similar {sku(1)} --deny gone", "lacks 1 of the denied items"),
        (f"similar {sku(1)} --allow sku-0002", "Those are not shown"),
        (
            "export recommendations --out all.csv --deny-category 'Aisel 1'",
            "No item is in the category 'Aisel 1'",
        ),
    ],
)
def test_what_matches_nothing_is_said(run, line, said):
    assert said in run(line).stderr


def test_filters_that_match_are_passed_in_silence(run):
    assert not run(f"similar {sku(1)} --allow {sku(2)} --deny {sku(3)} --category 'aisle 2'").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_hold_however_they_were_saved(run, tmp_path, encoding):
    (tmp_path / "stock").write_text(f'{sku(1)}\r\n"{sku(2)}"\r\n\r\n {sku(3)} \r\n', encoding)
    (tmp_path / "recalled").write_text(f"{sku(3)}", encoding)
    (tmp_path / "empty").write_text("", encoding)
    shown = run("recommend --allow-file stock --deny-file recalled").stdout
    assert sorted(row.split("\t")[0] for row in shown.splitlines()) == [sku(1), sku(2)]
    assert run("recommend --allow-file empty").stdout == ""


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_is_not_mistaken_for_a_deny_list(run, tmp_path, separator):
    (tmp_path / "recalled").write_text(f"Tea{separator}{sku(3)}\n")
    with pytest.raises(InputError, match="more than one column"):
        run("recommend --deny-file recalled")


def test_exports_write_their_files(run, tmp_path):
    assert "480 rows" in run("export recommendations --out all.csv -n 2").stderr
    assert "240 vectors" in run("export factors --out rows.parquet --side customers").stderr
    run("export implicit --out als.npz")
    assert {path.name for path in tmp_path.iterdir()} == {"model.npz", "all.csv", "rows.parquet", "als.npz"}


def test_an_audience_becomes_a_campaign(run, tmp_path):
    expected = audience(MODEL, sku(1), 5)
    assert json.loads(run(f"audience {sku(1)} -n 5 --json").stdout) == asdict(expected)
    ids = [row.split("\t")[0] for row in run(f"audience {sku(1)} -n 5").stdout.splitlines()]
    assert ids == [prospect.customer for prospect in expected.customers]
    (tmp_path / "list").write_text("\n".join(["Email", *ids, "new@example.com"]))
    said = run("export recommendations --customers list --wide --out mail.csv").stderr
    assert all(sign in said for sign in ("header", "does not know 1 of", "Wrote 6 rows"))


def test_one_recommendation_loads_no_slow_library(tmp_path):
    shop.model(shop.orders(items=2400)).save(tmp_path / "model.npz")
    command = [sys.executable, "-X", "importtime", "-c", "from store_agent.cli import main; main()"]
    line = ["recommend", "--model", tmp_path / "model.npz", customer(1), "--basket", sku(2)]
    result = subprocess.run(command + line, capture_output=True, text=True, check=True)
    loaded = {row.rpartition("|")[2].strip() for row in result.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"numba", "scipy", "pyarrow", "duckdb", "grpc"}
