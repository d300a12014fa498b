from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.errors import InputError
from store_agent.ranking.scoring import scorer_of
from store_agent.recommending.answers import UnknownItemError
from store_agent.recommending.options import Filters
from store_agent.recommending.recommend import recommend, similar_items
from store_agent.recommending.why import explain
from tests.unit.model import shop
from tests.unit.model.shop import customer, names, sku, tastes

MODEL = shop.model()


def bought(number):
    return {sku(item) for item in MODEL.purchases_of(number)}


def test_any_spelling_finds_the_customer_and_a_score_is_the_dot_product():
    answer = recommend(MODEL, "  SHOPPER002@example.COM ", 5)
    assert (answer.basis, answer.customer, tastes(answer.items)) == ("customer", customer(2), [2] * 5)
    best = answer.items[0]
    row = int(best.item[4:])
    assert best.score == pytest.approx(MODEL.customer_factors[2] @ MODEL.item_factors[row])
    assert (best.title, best.link) == (f"Thé {row}", f"https://shop.example/{row}")


def test_asking_for_more_than_remain_gives_neither_owned_items_nor_padding():
    answer = recommend(MODEL, customer(1), 10**9)
    assert sorted(names(answer)) == sorted({*MODEL.item_ids} - bought(1) - {sku(shop.SOLD_OUT)})
    assert answer.next_offset is None
    assert bought(1) < {*names(recommend(MODEL, customer(1), 30, filters=Filters(repeats=True)))}


@pytest.mark.parametrize("who", ["-1", "3", "", None, "x" * 5000, "\ud800", customer(shop.COLD)])
def test_a_stranger_or_an_empty_row_gets_popular_items_and_is_told(who):
    answer = recommend(MODEL, who)
    buyers = np.bincount(MODEL.purchase_items) * MODEL.item_available
    assert answer.basis == "popular"
    assert answer.customer == (who if who == customer(shop.COLD) else None)
    assert names(answer) == [sku(item) for item in np.argsort(-buyers, kind="stable")[:10]]


VISITORS = [
    {"customer": customer(1)},
    {"customer": customer(1), "basket": [sku(2)]},
    {"customer": "stranger"},
    {"basket": [sku(2)]},
    {"referrer": "spring-sale"},
]
SKUS = st.lists(st.integers(0, shop.ITEMS + 5).map(sku), max_size=60).map(tuple)
AISLES = st.lists(st.integers(0, 4), max_size=3)


@given(st.sampled_from(VISITORS), st.none() | SKUS, SKUS, st.none() | AISLES, AISLES, st.integers(1, 30))
def test_filters_always_hold_and_pages_never_repeat(visitor, allow, deny, aisles, closed, n):
    categories = aisles and tuple(f"aisle {aisle}" for aisle in aisles)
    filters = Filters(False, allow, deny, categories, tuple(f"AISLE {aisle}" for aisle in closed))
    paged, offset = [], 0
    while offset is not None:
        page = recommend(MODEL, n=n, offset=offset, filters=filters, **visitor)
        paged, offset = paged + names(page), page.next_offset
    owned = {*visitor.get("basket", ()), *(bought(1) if visitor.get("customer") == customer(1) else ())}
    assert sorted(paged) == [
        sku(item)
        for item in range(shop.ITEMS)
        if (allow is None or sku(item) in allow)
        and (aisles is None or item % 4 in aisles)
        and item % 4 not in closed
        and sku(item) not in {*deny, *owned, sku(shop.SOLD_OUT)}
    ]
    assert paged == names(recommend(MODEL, n=1000, filters=filters, **visitor))


@pytest.mark.parametrize(
    ("name", "denied"),
    [("drinks", {0, 1}), ("Drinks>Wine", {0}), ("Gifts", {0, 2}), ("Food,  Fresh", {3}), ("The\u0301", {1})],
)
def test_a_category_covers_those_below_it(name, denied):
    paths = np.array(["Drinks > Wine, Gifts", "Drinks > Thé", "Gifts", "Food, Fresh > Fish"])
    answer = recommend(replace(MODEL, category_names=paths), n=99, filters=Filters(deny_categories=(name,)))
    assert set(tastes(answer.items)) == {0, 1, 2, 3} - denied


def test_a_variant_or_a_padded_id_names_its_item():
    assert sorted(names(recommend(MODEL, filters=Filters(allow=("SKU-0001-XL", " SKU-0002 "))))) == [
        sku(1),
        sku(2),
    ]


@pytest.mark.parametrize(
    ("given", "denied"),
    [
        ("123", {"00123"}),
        ("22423.0", {"22423"}),
        ("85123a", {"85123A"}),
        ("22423, 85123A", {"22423", "85123A"}),
        ("7", {"7"}),
        ("07", {"007", "7"}),
        ("", set()),
        ("12", set()),
    ],
)
def test_a_denied_id_holds_however_it_was_mangled_but_an_allowed_one_must_be_exact(given, denied):
    ids = ["0", "00123", "007", "22423", "7", "85123A"]
    model = replace(MODEL, item_ids=np.array([*ids, *MODEL.item_ids[6:]]))
    assert set(ids) - set(names(recommend(model, n=99, filters=Filters(deny=(given,))))) == denied
    assert names(recommend(model, filters=Filters(allow=(given,)))) == [given] * (given in ids)


@pytest.mark.parametrize("kind", [list, set, iter, np.array, pd.Series])
def test_a_filter_holds_every_time_whatever_kind_of_list_it_is(kind):
    filters = Filters(allow=kind([sku(1), sku(2), sku(3)]), deny=kind([sku(1), sku(3)]))
    assert [names(recommend(MODEL, filters=filters)) for _ in range(2)] == [[sku(2)]] * 2


def test_mistakes_that_would_pass_in_silence_are_refused():
    bare = replace(MODEL, category_names=np.array([""]), item_categories=MODEL.item_categories * 0)
    for model, arguments in [
        (MODEL, {"n": 0}),
        (MODEL, {"offset": -1}),
        (MODEL, {"basket": sku(1)}),
        (MODEL, {"customer": "1.23457E+15"}),
        (bare, {"filters": Filters(deny_categories=("Alcohol",))}),
    ]:
        with pytest.raises(InputError):
            recommend(model, **arguments)
    with pytest.raises(InputError, match="one text"):
        Filters(deny=sku(1))


def test_a_basket_folds_in_to_nearly_the_trained_row():
    answer = recommend(MODEL, "new@example.com", 5, basket=[sku(3), sku(7), "gone"])
    assert (answer.basis, answer.unknown_items, tastes(answer.items)) == ("basket", ["gone"], [3] * 5)
    assert scorer_of(MODEL).folding.row(MODEL.purchases_of(3)) == pytest.approx(
        MODEL.customer_factors[3], abs=0.1
    )
    assert recommend(MODEL, basket=["gone"]).basis == "popular"


def test_new_purchases_move_a_row_and_keep_what_browsing_gave():
    basket = [sku(2), sku(6)]
    assert set(tastes(recommend(MODEL, customer(shop.BROWSER), 15).items)) == {1}
    assert set(tastes(recommend(MODEL, basket=basket, n=15).items)) == {2}
    assert set(tastes(recommend(MODEL, customer(shop.BROWSER), 30, basket=basket).items)) == {1, 2}
    assert recommend(MODEL, customer(1), basket=bought(1)) == recommend(MODEL, customer(1))


@pytest.mark.parametrize(
    ("referrer", "taste"), [("spring-sale", 2), ("Spring-Sale ", 2), ("https://Blog.example.org/a?b=c", 1)]
)
def test_an_anonymous_visitor_is_known_by_their_referrer(referrer, taste):
    answer = recommend(MODEL, referrer=referrer)
    assert (answer.basis, tastes(answer.items)) == ("referrer", [taste] * 10)
    assert recommend(MODEL, referrer="elsewhere.example").basis == "popular"


def test_similar_items_ignore_the_bias_column():
    answer = similar_items(MODEL, sku(5))
    assert tastes(answer.items) == [1] * 10
    assert sku(5) not in names(answer)
    buyers = MODEL.customer_factors[np.diff(MODEL.purchase_starts) > 0]
    scores = buyers @ MODEL.item_factors[[5, int(answer.items[0].item[4:])]].T
    assert answer.items[0].score == pytest.approx(np.corrcoef(scores.T)[0, 1], abs=1e-4)
    assert tastes(similar_items(MODEL, sku(5), 3, filters=Filters(categories=("Aisle 2",))).items) == [2] * 3
    with pytest.raises(UnknownItemError):
        similar_items(MODEL, "gone")


def test_why_names_the_purchases_behind_the_score():
    basket = [sku(2), sku(6)]
    scores = {scored.item: scored.score for scored in recommend(MODEL, customer(1), 99, basket=basket).items}
    explanation = explain(MODEL, customer(1), sku(10), 2, basket=basket)
    assert {scored.item for scored in explanation.because} == set(basket)
    assert explanation.score == pytest.approx(scores[sku(10)])
    own = explain(MODEL, customer(1), recommend(MODEL, customer(1)).items[0].item)
    assert len(own.because) == 3
    assert {scored.item for scored in own.because} <= bought(1)
    alone = explain(MODEL, None, sku(10), basket=basket)
    assert alone.score - alone.from_purchases == pytest.approx(
        scorer_of(MODEL).folding.origin @ MODEL.item_factors[10]
    )
    assert explain(MODEL, customer(shop.BROWSER), sku(1)).because == []
    assert explain(MODEL, "stranger", sku(1)).basis == "popular"
