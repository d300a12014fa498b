"""Search of a small generated shop, in which gardeners and cooks mean different things by "pot"."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.errors import InputError, LimitError
from store_agent import Filters, SearchSetup, TrainOptions, load_model, search, train_alone
from store_agent.searching.index import TextIndex, index_of
from store_agent.searching.profiles import customer_profile, search_by_profile, shared_words
from store_agent.searching.related import MIN_PEOPLE, read_follow_ups, with_search

THINGS = (
    "pot",
    "gloves",
    "knife",
    "apron",
    "basket",
    "brush",
    "bowl",
    "sieve",
    "tray",
    "stand",
    "hook",
    "bin",
)
CATALOG = pd.DataFrame(
    [
        (f"{use}-{thing}", f"{use.title()} {thing}", place, "", True)
        for use, place in (("garden", "Outdoors"), ("kitchen", "Indoors"))
        for thing in THINGS
    ]
    + [
        ("C-1", "Crème brûlée torch", "Indoors", "Burns butane.", True),
        ("C-2", "Butane refill 250ml", "Indoors", "", True),
        ("C-3", "Walnut pepper mill", "Indoors", "", False),
        ("C-4", "Häuser aus Holz", "Indoors", "", True),
    ],
    columns=["item_id", "title", "category", "description", "available"],
)
GARDENER, COOK, NEWCOMER = "c0@example.com", "c1@example.com", "new@example.com"


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    lines = [
        (f"c{customer}@example.com", f"{('garden', 'kitchen')[customer % 2]}-{thing}")
        for customer in range(200)
        for thing in (rng.permutation(THINGS)[:5] if customer > 1 else THINGS[1:])
    ]
    orders = pd.DataFrame([*lines, (NEWCOMER, "garden-hook")], columns=["customer_id", "item_id"])
    return train_alone(orders, TrainOptions(trials=1, factors=4), catalog=CATALOG)


def found(model, query, **options):
    return [scored.item for scored in search(model, query, **options).items]


def write_log(path, *sessions):
    rows = [(person, query, 1_700_000_000 + at) for person, *typed in sessions for query, at in typed]
    pd.DataFrame(rows[::-1], columns=["user_id", "search_term", "timestamp"]).to_csv(path, index=False)
    return path


def test_the_weights_are_bm25():
    index = TextIndex([["red mug", "red red big plate", "spoon"]])
    items, scores = index.best_matches(index.find_all(["red"]), np.ones(3, bool))
    idf = math.log(1 + 1.5 / 2.5)
    expected = [
        idf * f * 2.2 / (f + 1.2 * (0.25 + 0.75 * length / (7 / 3))) for f, length in ((1, 2), (2, 4))
    ]
    assert (items.tolist(), scores.tolist()) == ([0, 1], pytest.approx(expected))


@pytest.mark.parametrize(
    ("query", "items"),
    [
        ("garden pots", ["garden-pot"]),
        ("GRADEN glvoes", ["garden-gloves"]),
        ("kitc sieve", ["kitchen-sieve"]),
        ("creme brulee", ["C-1"]),
        ("outdoors tray", ["garden-tray"]),
        ("burning", ["C-1"]),
        ("butane", ["C-2", "C-1"]),
        ("enormous torch", ["C-1"]),
        ("C-2", ["C-2"]),
        ("750ml", []),
        ("book", []),
        ("walnut", []),
        ("", []),
    ],
)
def test_a_query_finds_what_was_meant(model, query, items):
    assert found(model, query) == items


def test_the_answer_names_the_corrected_words(model):
    assert search(model, "graden pots").terms == ["garden", "pot"]


def test_endings_follow_the_shops_language(model):
    german = with_search(model, SearchSetup(language="German"))
    assert found(with_search(model, SearchSetup(), previous=german), "Hölzern") == ["C-4"]
    assert found(model, "Hölzern") == []
    with pytest.raises(InputError, match=r"--language must be one of: .*german"):
        with_search(model, SearchSetup(language="elvish"))


def test_the_order_follows_the_customer_or_the_session(model):
    assert found(model, "pot", customer=GARDENER) == ["garden-pot", "kitchen-pot"]
    assert found(model, "pot", customer=COOK) == ["kitchen-pot", "garden-pot"]
    assert found(model, "pot", session=["kitchen-bowl"])[0] == "kitchen-pot"
    assert found(model, "pot", session=["garden-bowl"])[0] == "garden-pot"
    assert "kitchen-knife" in found(model, "knife", customer=COOK)  # although they have bought it


def test_expansion_names_its_terms_and_lifts_their_items(model):
    plain, expanded = (search(model, "pot", customer=COOK, expand=expand) for expand in (False, True))
    assert (plain.added_terms, set(expanded.added_terms)) == ([], {"kitchen", "indoors"})
    lifts = [after.score - before.score for before, after in zip(plain.items, expanded.items, strict=True)]
    assert lifts[0] > 0 == lifts[1]


def test_a_sparse_profile_is_filled_in_from_similar_customers(model):
    profile = dict(
        zip(index_of(model).words, customer_profile(model, model.find_customer(NEWCOMER)), strict=True)
    )
    assert profile["pot"] > 0 == profile["kitchen"]


def test_a_customers_terms_recommend_and_explain(model):
    index, bought = index_of(model), model.purchases_of(model.find_customer(COOK))
    scores = dict(zip(model.item_ids, search_by_profile(index, bought), strict=True))
    assert scores["kitchen-pot"] > scores["garden-pot"] == 0
    assert shared_words(index, bought, model.find_item("kitchen-pot"), 1) == ["kitchen"]


def test_filters_come_before_the_cut(model, monkeypatch):
    monkeypatch.setattr("store_agent.recommending.search.MAX_RESULTS", 2)
    for thing in THINGS:
        assert found(model, "garden", filters=Filters(allow=[f"garden-{thing}"])) == [f"garden-{thing}"]
    assert found(model, "garden pot", filters=Filters(deny_categories=["Outdoors"])) == ["kitchen-pot"]


@given(query=st.text(max_size=30) | st.sampled_from(["garden", "indoors"]), size=st.integers(1, 7))
def test_pages_of_any_query_add_up_to_the_list(model, query, size):
    pages = [found(model, query, n=size, offset=offset, customer=COOK) for offset in range(0, 30, size)]
    assert [item for page in pages for item in page] == found(model, query, n=100, customer=COOK)


def test_a_long_query_is_refused(model):
    with pytest.raises(LimitError, match="32 words"):
        search(model, "pot " * 33)


def test_a_follow_up_needs_several_people_and_one_sitting(tmp_path):
    crowd = [
        (f"u{n}", ("Pot", 0), ("pot", 5), ("Garden  gloves", 60), ("bin", 9000)) for n in range(MIN_PEOPLE)
    ]
    few = [(f"v{n}", ("pot", 0), ("my own name", 1)) for n in range(MIN_PEOPLE - 1)]
    again = [("v0", ("pot", 100 * n), ("my own name", 100 * n + 1)) for n in range(1, 20)]
    guests = [(nobody, ("pot", 0), ("my own name", 1)) for nobody in ("", "0", "NULL")]
    log = write_log(tmp_path / "log.csv", *crowd, *few, *again, *guests)
    assert read_follow_ups(log) == {"pot": ["garden gloves"]}
    planted = write_log(tmp_path / "log.csv", *few, ("w", ("pot", 0), ("my own name", 1)))
    assert read_follow_ups(planted) == {"pot": ["my own name"]}


def test_follow_ups_are_mixed_in_and_named_through_the_commands(model, tmp_path):
    sessions = [(f"{next_}{n}", ("garden", 0), (next_, 9)) for next_ in ("torch", "zebra") for n in range(9)]
    path, command = tmp_path / "model.npz", Path(sys.executable).with_name("store-agent")
    model.save(path)
    log = write_log(tmp_path / "log.csv", *sessions)
    subprocess.run([command, "update", "--model", path, "--search-log", log], check=True)
    answer = json.loads(subprocess.check_output([command, "search", "--model", path, "Garden", "--json"]))
    assert answer["related"] == ["torch"]
    own = found(model, "garden")
    assert [scored["item"] for scored in answer["items"]][:6] == [*own[:3], "C-1", *own[3:5]]
    assert "C-1" not in found(load_model(path), "garden", filters=Filters(deny=["C-1"]))
