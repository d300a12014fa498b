import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from shared.arrays import NO_TIME
from shared.errors import InputError
from store_agent.orders.history import Orders, Purchases
from store_agent.orders.matrix import Matrix
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_catalog, read_orders
from tests.unit.orders.exports import MAGENTO, TILL

DAY = 86_400
START = 1_735_689_600
HISTORY = """\
user,sku,date,quantity,unit price,referrer,stars
b,y,2025-01-03,1,"$1,200.00",late.example,4/5
a,x,2025-01-01,2,2.50,early.example,"4,5"
,x,2025-01-02,1,3.00,,
a,y,2025-01-01,1,,,\u2605\u2605\u2606
a,x,2025-01-04,1,4.00,,0
,guests only,2025-01-02,1,1.00,,
"""
CATALOG = "sku,price,date added\nx,,\ny,9.5,2024-12-01\nold,1,2024-12-01\nnew,2,2025-01-03\n"


def test_lines_are_in_order_of_time_with_their_money_and_ratings(save):
    orders = read_orders(save(HISTORY), OrderOptions(rating_column="stars"))
    lines = orders.lines
    assert_array_equal(lines.customer, [0, 0, -1, 1, 0])
    assert_array_equal(orders.item_ids[lines.item], list("xyxyx"))
    assert_array_equal(lines.time, START + DAY * np.array([0, 0, 1, 2, 3]))
    assert_array_equal(lines.order, [0, 0, 1, 2, 3])
    assert_array_equal(lines.quantity, [2, 1, 1, 1, 1])
    assert_array_equal(lines.amount, [5, np.nan, 3, 1200, 4])
    assert_array_equal(lines.rating, [4.5, 2, np.nan, 4, 0])
    assert_array_equal(orders.catalog.prices, [4, 1200])


def test_a_price_from_a_line_s_total_has_no_rounding_error(save):
    rows = "".join(f"a@example.com,{count:02},{count},{count * 5.79:.2f}\n" for count in range(1, 99))
    orders = read_orders(save(f"customer_id,item_id,quantity,line total\n{rows}"))
    assert set(map(str, orders.catalog.prices)) == {"5.79"}


def test_a_rating_column_without_numbers_is_refused(save):
    with pytest.raises(InputError, match="--rating-column"):
        read_orders(save(HISTORY), OrderOptions(rating_column="referrer"))


@pytest.mark.parametrize("text", [HISTORY, TILL, MAGENTO])
def test_overlapping_exports_count_a_line_once(save, text):
    once, twice = read_orders(save(text)).lines, read_orders([save(text), save(text)]).lines
    for name, column in vars(once).items():
        assert_array_equal(getattr(twice, name), column)


def test_an_export_without_order_numbers_may_overlap_one_that_has_them(save):
    numbered = save("order,user,sku,date\n1,a,x,2025-01-01\n2,a,x,2025-01-02\n")
    lines = read_orders([numbered, save("user,sku,date\na,x,2025-01-02\na,x,2025-01-03\n")]).lines
    assert_array_equal(lines.time, START + DAY * np.arange(3))


def test_the_past_holds_nothing_of_the_future(save):
    orders = read_orders(save(HISTORY), OrderOptions(catalog=save(CATALOG)))
    assert (orders.item_ids.tolist(), orders.sold.tolist()) == (["new", "old", "x", "y"], [0, 0, 1, 1])
    past = orders.before(START + 2 * DAY)
    assert (len(past.lines), past.last_times.tolist()) == (3, [START, START])
    assert past.purchases.toarray().tolist() == [[0, 0, 1, 1], [0, 0, 0, 0]]
    assert past.referrals.names.tolist() == ["early.example"]
    assert past.catalog.prices.tolist() == [2, 1, 3, 9.5]
    assert past.catalog.available.tolist() == [False, True, True, True]
    assert orders.before(START).purchases.nnz == 0


def test_an_orders_total_is_not_counted_for_each_line(save):
    lines = read_orders(save("order,user,sku,total\n1,a,x,30\n1,a,y,30\n2,a,x,10\n")).lines
    assert (sorted(lines.amount), len(set(lines.order))) == ([10, 15, 15], 2)


def test_a_matrix_has_an_order_for_each_value():
    lines = read_orders(Matrix(csr_array([[2, 3]]), ["a"], ["x", "y"])).lines
    assert (lines.order.tolist(), lines.quantity.tolist(), set(lines.time)) == ([0, 1], [2, 3], {NO_TIME})


def test_a_catalog_without_orders(save):
    page = "<style>p {}</style><p>Warm &amp; soft</p>"
    text = (
        f'sku,product_id,price,stock,image,description\n1,x,5,0,,\n2,x,"7,50 EUR",1,"/a.png, /b.png",{page}\n'
    )
    ids, catalog = read_catalog(save(text), ["gone"])
    assert (ids.tolist(), catalog.listed.tolist(), catalog.available.tolist()) == (
        ["gone", "x"],
        [0, 1],
        [0, 1],
    )
    assert (catalog.prices[1], catalog.images[1], catalog.descriptions[1]) == (7.5, "/a.png", "Warm & soft")


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 2), st.sampled_from([NO_TIME, -5, 0, 7]))))
def test_pairs_have_their_first_and_last_known_times(rows):
    ids = np.array(list("abc"))
    orders = Orders.of(ids, ids, Purchases.of(*np.array(rows, np.int64).reshape(-1, 3).T))
    pairs = sorted({(customer, item) for customer, item, _ in rows if customer >= 0})
    known = [[row[2] for row in rows if row[:2] == pair and row[2] != NO_TIME] or [NO_TIME] for pair in pairs]
    assert [*zip(*orders.purchases.nonzero(), strict=True)] == pairs
    assert (orders.first_times.tolist(), orders.last_times.tolist()) == (
        [*map(min, known)],
        [*map(max, known)],
    )
    assert sorted(orders.lines.time) == orders.lines.time.tolist()


def test_one_long_text_does_not_widen_the_others(save):
    rows = "".join(f"c{number},i{number}\n" for number in range(500))
    catalog = save(f"sku,category\ni0,{'x' * 1_999}\n")
    orders = read_orders(save(f"user,sku\n{rows}{'c' * 255},{'i' * 255}\n"), OrderOptions(catalog=catalog))
    texts = (orders.customer_ids, orders.customer_keys, orders.item_ids, *orders.catalog.columns.values())
    assert max(array.itemsize for array in texts) <= 8
