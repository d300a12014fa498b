import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.errors import InputError
from store_agent.estimate import Estimate
from store_agent.evaluation import page
from store_agent.evaluation.page import axis
from tests.unit.evaluation.shop import Collator, evaluated, shop


@pytest.fixture(scope="module")
def result():
    return evaluated(shop(), Collator(notices=("The allowance is spent.",)), quick=True)


def test_the_json_lands_beside_the_page_and_both_are_private(result, tmp_path):
    page.save(result, tmp_path / "report.html")
    assert {p.name: p.stat().st_mode & 0o777 for p in tmp_path.iterdir()} == {
        "report.html": 0o600,
        "report.json": 0o600,
    }
    figures = json.loads((tmp_path / "report.json").read_text())
    assert figures["format"] == 1 and figures["curves"]["coverage"] == []
    assert figures["models"]["svd"]["metrics"]["ndcg"] == vars(result.models["svd"].metrics["ndcg"])
    assert "Leave out <code>--quick</code>" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("report.json", "end in .html"),
        ("no/report.html", "does not exist"),
        ("/proc/report.html", "cannot be written"),
    ],
)
def test_a_path_that_cannot_take_the_report_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        page.json_path(tmp_path / name)


def test_only_an_earlier_report_is_overwritten_beside_the_page(result, tmp_path):
    for _ in range(2):
        page.save(result, tmp_path / "report.html")
    (tmp_path / "orders.json").write_text("[]")
    with pytest.raises(InputError, match="not a report"):
        page.save(result, tmp_path / "orders.html")
    assert (tmp_path / "orders.json").read_text() == "[]"


def test_what_held_back_the_matching_is_said_above_the_verdict(result):
    html = page.render(result)
    assert html.index("The allowance is spent.") < html.index("<h1>")


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=3))
def test_an_axis_encloses_its_intervals_with_a_few_ticks(numbers):
    found = axis([Estimate(*numbers)])
    assert 2 <= len(found.ticks) <= 8
    assert all(0 <= found.across(number) <= 100 for number in [*numbers, 0])
