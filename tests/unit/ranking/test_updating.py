from dataclasses import replace

import numpy as np

from store_agent.model.building import build_model
from store_agent.model.file import load_model
from store_agent.orders.history import Catalog, Orders, Purchases
from store_agent.ranking.updating import update_model
from store_agent.recommending.recommend import recommend
from tests.unit.model import shop

MODEL = shop.model()
LATER = int(MODEL.line_times.max()) + 60


def texts(*values):
    return np.array(values, object)


def test_overlapping_orders_count_once():
    history = shop.orders()
    middle, late = np.quantile(history.lines.time, [0.5, 0.8]).astype(int)
    early = build_model(history.keeping(history.lines.time < late), *shop.factors(history))
    newer = history.keeping(history.lines.time >= middle)
    updated = update_model(update_model(early, newer), newer)
    for name in ("purchase_starts", "purchase_items", "purchase_times", "line_starts", "line_times"):
        assert np.array_equal(getattr(updated, name), getattr(MODEL, name))
    assert updated.name != early.name


def test_new_customers_and_items_move_no_one_elses_rows(tmp_path):
    lines = Purchases.of([0, 0, 0, -1], [0, 1, 2, 0], LATER, amount=[3, 4, 5, 3], rating=[1, 2, 3, 4])
    orders = Orders.of(texts("a@example.com"), texts("A-NEW", "SKU-0001-XL", shop.sku(5)), lines)
    marked = MODEL.with_extras({"customer_marks": np.ones(shop.CUSTOMERS), "item_marks": np.ones(shop.ITEMS)})
    update_model(update_model(marked, orders)).save(tmp_path / "model.npz")
    updated = load_model(tmp_path / "model.npz")
    assert updated.item_ids[updated.purchases_of(0)].tolist() == ["A-NEW", shop.sku(1), shop.sku(5)]
    assert updated.purchase_ratings[:3].tolist() == [1, 2, 3]
    assert updated.item_prices[updated.find_item(shop.sku(5))] == 5
    assert shop.tastes(recommend(updated, "a@example.com", 3).items) == [1, 1, 1]
    for asked in ({"customer": shop.customer(2)}, {"referrer": "spring-sale"}):
        assert shop.names(recommend(updated, n=5, **asked)) == shop.names(recommend(MODEL, n=5, **asked))
    assert (
        updated.extras["customer_marks"][:2].tolist() == updated.extras["item_marks"][:2].tolist() == [0, 1]
    )


def test_a_list_of_stock_changes_what_is_sold_and_keeps_the_titles():
    stock = replace(
        Catalog.blank(3),
        available=np.array([True, False, True]),
        listed=np.ones(3, bool),
        prices=np.array([2, np.nan, 7], np.float32),
    )
    updated = update_model(
        replace(MODEL, item_listed=np.ones(shop.ITEMS, bool)),
        catalog=(texts(shop.sku(shop.SOLD_OUT), shop.sku(20), "Z-NEW"), stock),
    )
    assert updated.item_ids[updated.item_available].tolist() == [shop.sku(shop.SOLD_OUT), "Z-NEW"]
    assert updated.item_prices[updated.item_available].tolist() == [2, 7]
    assert list(updated.titles) == [*MODEL.titles, ""]
    assert updated.item_factors[-1].any()
    assert updated.item_added[-1] == MODEL.line_times.max()
    unlisted = Orders.of(texts("a@example.com"), texts("Y-NEW"), Purchases.of([0], [0], LATER))
    assert update_model(updated, unlisted).item_available.sum() == 2
