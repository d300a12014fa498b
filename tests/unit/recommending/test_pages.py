"""Prices, pins, boosts and variety, on every list; and the lists of a cart and of a campaign."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.errors import InputError
from store_agent.experiments.arms import ARMS, Experiment
from store_agent.ranking.training import add_ranker
from store_agent.recommending.audiences import audience
from store_agent.recommending.everyone import recommend_table
from store_agent.recommending.options import Filters
from store_agent.recommending.recommend import (
    bought_together,
    buy_again,
    new_items,
    recommend,
    similar_items,
    trending,
)
from store_agent.recommending.variety import MAX_OF_A_KIND
from store_agent.recommending.why import explain
from store_agent.training import train_alone
from tests.unit.model import shop
from tests.unit.model.shop import customer, names, sku, tastes

NUMBERS = np.arange(shop.ITEMS, dtype=np.int32)
PRICES = np.where(NUMBERS == 3, np.nan, NUMBERS + 0.95).astype(np.float32)
KINDS = np.column_stack([NUMBERS % shop.TASTES, np.where(NUMBERS % 2, 7, -1)]).astype(np.int32)
MODEL = replace(shop.model(), item_prices=PRICES, item_kinds=KINDS)
BOUGHT = {sku(item) for item in MODEL.purchases_of(1)}
LISTS = [
    partial(recommend, MODEL, customer(1)),
    partial(recommend, MODEL, None),
    partial(similar_items, MODEL, sku(5)),
    partial(bought_together, MODEL, [sku(2)], customer=customer(1)),
    partial(buy_again, MODEL, customer(1)),
    partial(trending, MODEL),
    partial(new_items, MODEL),
]
SKUS = st.lists(st.integers(0, shop.ITEMS + 2).map(sku), max_size=6)
PRICE = st.none() | st.floats(0, 90)
FILTERS = st.builds(
    Filters,
    st.booleans(),
    deny=SKUS,
    min_price=PRICE,
    max_price=PRICE,
    pin=SKUS,
    boost=SKUS,
    variety=st.booleans(),
)


@given(st.sampled_from(LISTS), FILTERS, st.integers(1, 25))
def test_pages_neither_repeat_nor_skip_and_no_pin_or_boost_passes_a_filter(ask, filters, n):
    paged, offset = [], 0
    while offset is not None:
        answer = ask(n, offset=offset, filters=filters)
        paged, offset = paged + answer.items, answer.next_offset
    assert paged == ask(1000, filters=filters).items
    shown = [scored.item for scored in paged]
    plain = ask(1000, filters=replace(filters, pin=(), boost=(), variety=False))
    assert len(set(shown)) == len(shown)
    assert set(names(plain)) <= set(shown) <= {*names(plain), *filters.pin}
    assert not {*filters.deny, sku(shop.SOLD_OUT)} & set(shown)
    assert filters.min_price is None or all(scored.price >= filters.min_price - 1e-5 for scored in paged)
    assert filters.max_price is None or all(scored.price <= filters.max_price + 1e-5 for scored in paged)


@given(FILTERS, st.integers(1, 25))
def test_a_table_holds_what_each_customer_would_be_told(filters, n):
    customers = [customer(1), customer(shop.COLD), "stranger", customer(2)]
    table = recommend_table(MODEL, customers, n, filters=filters)
    assert table.select(["customer_id", "item_id", "score", "basis", "price"]).to_pylist() == [
        {
            "customer_id": who,
            "item_id": one.item,
            "score": one.score,
            "basis": answer.basis,
            "price": one.price,
        }
        for who in customers
        for answer in [recommend(MODEL, who, n, filters=filters)]
        for one in answer.items
    ]


def test_one_kind_does_not_fill_a_list_unless_asked_or_alone():
    plain = recommend(MODEL, customer(shop.BROWSER), filters=Filters(variety=False))
    varied = recommend(MODEL, customer(shop.BROWSER), 30)
    assert tastes(plain.items) == [1] * 10
    assert varied.items[:MAX_OF_A_KIND] == plain.items[:MAX_OF_A_KIND]
    assert max(tastes(varied.items[at : at + 10]).count(1) for at in range(21)) == MAX_OF_A_KIND
    assert sum(taste % 2 for taste in tastes(varied.items[:10])) == MAX_OF_A_KIND
    assert recommend(MODEL, customer(shop.BROWSER), filters=Filters(categories=["Aisle 1"])) == plain


def test_pins_come_first_and_a_boost_divides_a_rank():
    def listed(**given):
        return names(recommend(MODEL, customer(1), 99, filters=Filters(variety=False, **given)))

    plain = listed()
    assert listed(pin=[plain[30], min(BOUGHT), "gone", plain[5]])[:3] == [plain[30], plain[5], plain[0]]
    assert listed(boost=[plain[21]])[:6] == [*plain[:4], plain[21], plain[4]]
    assert listed(boost=[plain[21]], boost_factor=100)[0] == plain[21]
    assert names(buy_again(MODEL, customer(1), filters=Filters(pin=[plain[30]])))[0] == plain[30]


def test_answers_carry_the_price_as_written_and_the_models_name():
    answer = recommend(MODEL, filters=Filters(min_price=2.95, max_price=4.95))
    assert {scored.item: scored.price for scored in answer.items} == {sku(2): 2.95, sku(4): 4.95}
    assert (answer.model, answer.arm) == (MODEL.name, None)
    assert recommend(MODEL, filters=Filters(allow=[sku(3)])).items[0].price is None


def test_a_cart_is_never_offered_its_own_items_and_earlier_purchases_only_on_request():
    ask = partial(bought_together, MODEL, [sku(2), "gone"], 99, customer=customer(1))
    assert (tastes(ask().items[:3]), ask().unknown_items) == ([2] * 3, ["gone"])
    assert set(names(ask(filters=Filters(repeats=True, pin=[sku(2)])))) - set(names(ask())) == BOUGHT


def test_buying_again_lists_only_the_customers_own_purchases():
    assert set(names(buy_again(MODEL, customer(1), 99))) == BOUGHT
    assert buy_again(MODEL, "stranger").items == []


def test_an_audience_has_the_items_taste_and_has_not_bought_it():
    buyers = {customer(row) for row in range(shop.CUSTOMERS) if 5 in MODEL.purchases_of(row)}
    whole = [prospect.customer for prospect in audience(MODEL, sku(5), 999).customers]
    assert set(whole) == {*MODEL.customer_ids} - buyers
    assert {int(who[7:10]) % shop.TASTES for who in whole[:20]} == {1}
    second = audience(MODEL, sku(5), 7, offset=7)
    assert ([prospect.customer for prospect in second.customers], second.next_offset) == (whole[7:14], 14)
    assert len(audience(MODEL, sku(5), 999, repeats=True).customers) == shop.CUSTOMERS


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series])
def test_a_list_of_customers_is_sent_to_the_batch_call(kind):
    customers = kind([customer(1), customer(2), customer(1).upper()])
    with pytest.raises(InputError, match="recommend_table"):
        recommend(MODEL, customers)
    assert recommend_table(MODEL, customers, 3).to_pandas().customer_id.nunique() == 2


def test_answers_and_exports_follow_an_experiment_and_name_the_arm():
    ranked = add_ranker(MODEL)
    model = Experiment("key", tuple(ARMS), started=0).stored_in(ranked)
    customers = [*map(customer, range(20)), *(f"new{number}@example.com" for number in range(10))]
    table = recommend_table(model, customers, 8).to_pandas()
    assert set(table.arm) == set(ARMS)
    for who, rows in table.groupby("customer_id"):
        answer = recommend(model, who.upper(), 8)
        assert {answer.arm, bought_together(model, [sku(1)], customer=who).arm} == set(rows.arm)
        assert names(answer) == list(rows.item_id) == names(recommend(ARMS[answer.arm](ranked), who, 8))
    assert recommend(model).arm is None


def test_a_product_that_nobody_has_bought_is_explained_by_its_words():
    orders = pd.DataFrame(
        [(customer(who), sku(who % 2 + 2 * (who % 5))) for who in range(40)],
        columns=["customer_id", "item_id"],
    )
    titles = [f"{'Walnut' if item % 2 else 'Linen'} thing{item}" for item in range(12)]
    model = train_alone(orders, catalog=pd.DataFrame({"item_id": map(sku, range(12)), "title": titles}))
    assert explain(model, customer(1), sku(11)).terms == ["walnut"]
    assert explain(model, customer(1), sku(10)).terms == explain(model, customer(1), sku(5)).terms == []
