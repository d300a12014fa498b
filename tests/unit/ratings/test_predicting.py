import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from shared.errors import InputError, StateError
from store_agent.cli import app
from store_agent.model.building import build_model
from store_agent.model.erasing import erase_customers
from store_agent.model.file import load_model
from store_agent.orders.history import Catalog, Orders, Purchases
from store_agent.ratings.fitting import fit_ratings
from store_agent.ratings.predicting import predict_ratings

CUSTOMERS = np.array([f"person{row:03}@example.com" for row in range(300)], object)
ITEMS = np.array([f"sku-{item:02}" for item in range(60)], object)
RNG = np.random.default_rng(0)
SIDES = np.where(np.arange(300) % 2, 1, -1)
GENRES = np.where(np.arange(60) % 2, 1, -1)
TRUTH = 3 + RNG.normal(0, 0.4, (300, 1)) + RNG.normal(0, 0.4, 60) + 0.8 * np.outer(SIDES, GENRES)
"""Half of the customers like one genre, and half the other."""
GIVEN = RNG.random(TRUTH.shape) < 0.15
GIVEN[-20:] = GIVEN[:, -4:] = False


def fitted(ratings=TRUTH, given=GIVEN, browsing=0.0):
    """The factors are noise, except that with `browsing` they tell each customer's side."""
    rng, (rows, items) = np.random.default_rng(1), given.nonzero()
    blank = Catalog.blank(60)
    catalog = replace(blank, titles=np.where(GENRES > 0, "A comedy", "A horror").astype(object))
    orders = Orders.of(CUSTOMERS, ITEMS, Purchases.of(rows, items, rating=ratings[given]), catalog)
    factors = rng.normal(size=(300, 3)) + browsing * SIDES[:, None]
    return fit_ratings(build_model(orders, factors, rng.normal(size=(60, 3))))


def predicted(model):
    return predict_ratings(model, CUSTOMERS.repeat(60), np.tile(ITEMS, 300)).reshape(300, 60)


def rmse(model, part):
    return np.sqrt(np.mean((predicted(model) - TRUTH)[part] ** 2))


@pytest.fixture(scope="module")
def model():
    return fitted()


def test_it_learns_biases_and_tastes(model):
    assert rmse(model, np.s_[:-20, :-4]) < 0.25 * TRUTH.std()


def test_an_item_that_nobody_rated_is_predicted_from_its_words(model):
    assert rmse(model, np.s_[:-20, -4:]) < 0.7 * TRUTH.std()


def test_the_joined_factors_speak_for_customers_who_rated_nothing(model):
    assert rmse(fitted(browsing=3), np.s_[-20:]) < 0.7 * rmse(model, np.s_[-20:])


def test_unknown_customers_and_items_are_taken_for_average_ones(model):
    of_stranger = predict_ratings(model, ["nobody"] * 56, ITEMS[:-4])
    assert np.corrcoef(of_stranger, TRUTH.mean(axis=0)[:-4])[0, 1] > 0.9
    assert (
        np.corrcoef(predict_ratings(model, CUSTOMERS[:-20], ["?"] * 280), TRUTH.mean(axis=1)[:-20])[0, 1]
        > 0.8
    )
    assert predict_ratings(model, ["nobody"], ["?"]) == pytest.approx([TRUTH[GIVEN].mean()], abs=0.1)


def test_any_scale_gives_the_same_predictions(model):
    assert np.allclose(predicted(fitted(20 * TRUTH - 70)), 20 * predicted(model) - 70, atol=0.01)


def test_erasing_a_customer_removes_their_ratings_and_all_that_was_learnt_of_them(model, tmp_path):
    erase_customers(model, [CUSTOMERS[0]]).save(tmp_path / "model.npz")
    erased = load_model(tmp_path / "model.npz")
    assert np.isfinite(erased.purchase_ratings).sum() == GIVEN[1:].sum()
    assert len(erased.extras["customer_rating_rows"]) == 299
    assert np.array_equal(predicted(erased)[0], predict_ratings(model, ["nobody"] * 60, ITEMS))
    assert np.array_equal(predicted(erased)[1:], predicted(model)[1:])


@pytest.mark.filterwarnings("error")
@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(1, 5)), min_size=1, max_size=8))
def test_a_handful_of_ratings_gives_predictions_within_their_range(few):
    ratings, (rows, items, stars) = np.zeros(TRUTH.shape), np.transpose(few)
    ratings[rows, items] = stars
    found = predict_ratings(fitted(ratings, ratings > 0), CUSTOMERS[:6], ITEMS[:6])
    assert ((stars.min() <= found) & (found <= stars.max())).all()


def test_mistakes_are_named(model):
    with pytest.raises(InputError, match="--rating-column"):
        predict_ratings(fitted(TRUTH * np.nan), ["a"], ["b"])
    for customers, items in ((["a"], ["b", "c"]), ("ab", "cd")):
        with pytest.raises(InputError, match="same length"):
            predict_ratings(model, customers, items)
    with pytest.raises(StateError, match="damaged"):
        predict_ratings(model.with_extras({"item_rating_rows": None}), ["a"], ["b"])


def test_the_command_prints_a_rating_for_each_item(model, tmp_path):
    model.save(tmp_path / "model.npz")
    words = ["predict-ratings", "--model", str(tmp_path / "model.npz"), CUSTOMERS[0], ITEMS[0], "?", "--json"]
    result = CliRunner().invoke(app, words)
    expected = predict_ratings(model, [CUSTOMERS[0]] * 2, [ITEMS[0], "?"])
    assert [each["rating"] for each in json.loads(result.stdout)["ratings"]] == pytest.approx(
        expected, abs=1e-3
    )
    assert "lacks 1 of the given items" in result.stderr
