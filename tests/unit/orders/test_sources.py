import json

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix
from typer.testing import CliRunner

from shared.arrays import NO_TIME
from shared.errors import InputError
from store_agent.cli.orders import commands
from store_agent.orders.matrix import Matrix
from store_agent.orders.names import MAX_ID, referral_names
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_orders
from tests.unit.orders.exports import GA4, MAGENTO, SHOPIFY, TILL, WOOCOMMERCE, bought, ga4_event

A, B, C = (f"{name}@example.com" for name in "abc")


def test_shopify(save):
    orders = read_orders(path := save(SHOPIFY))
    assert bought(orders) == {(A, "007"), (A, "SH-M"), (B, "Poster - Large"), ("+14155552671", "SH-L")}
    assert orders.tally.skipped == {"no customer": 2, "cancelled": 2, "refunded": 2}
    assert orders.tally.first["no customer"] == f"{path} line 5"
    assert orders.catalog.titles.tolist() == ["Mug", "Poster - Large", "Shirt - L", "Shirt - M"]
    assert orders.first_times.min() == 1_759_823_426


def test_woocommerce(save):
    orders = read_orders(save(WOOCOMMERCE))
    assert bought(orders) == {(A, "A1"), (C, "B1")}
    assert orders.tally.skipped == {"no customer": 1, "cancelled": 1, "payment failed": 1}


def test_magento(save):
    orders = read_orders(save(MAGENTO))
    assert bought(orders) == {(B, "MUG"), (B, "CAP")}
    assert orders.tally.skipped == {"part of another line": 1, "refunded": 1}


def test_a_till(save):
    orders = read_orders(save(TILL))
    assert bought(orders) == {("17850", "85123A")}
    assert orders.customer_ids.tolist() == ["17850"]
    assert orders.tally.skipped == {
        "no customer": 1,
        "returned": 1,
        "negative quantity": 2,
        "postage or fee": 1,
    }


@pytest.mark.parametrize("as_json", [True, False])
def test_google_analytics(save, as_json):
    orders = read_orders(save("\n".join(map(json.dumps, GA4))) if as_json else pa.Table.from_pylist(GA4))
    assert bought(orders) == {("u1", "007")}
    assert (orders.catalog.titles.tolist(), orders.last_times.tolist()) == (["The 007"], [1_700_000_000])
    assert (orders.tally.read, orders.tally.skipped["repeated in another export"]) == (9, 2)


@pytest.mark.parametrize(("refunded", "left"), [((), "C"), (("A",), "BC")])
def test_a_refund_event_without_a_user_finds_its_purchase(save, refunded, left):
    events = [ga4_event("purchase", "u1", "T1", "A", "B"), ga4_event("purchase", "u1", "T2", "C")]
    events.append(ga4_event("refund", None, "T1", *refunded))
    assert bought(read_orders(save("\n".join(map(json.dumps, events))))) == {("u1", item) for item in left}


def test_exports_with_fewer_columns(save):
    assert read_orders(save(SHOPIFY.replace("Lineitem name", "Other"))).tally.skipped["refunded"] == 2
    assert bought(read_orders(save(MAGENTO.replace("customer_email", "customer_id")))) == {
        (B, "MUG"),
        (B, "CAP"),
    }


def test_google_analytics_whose_first_user_comes_late(save):
    events = [ga4_event("page_view", None, None)] * 1_500 + [ga4_event("purchase", "u1", "T", "A")]
    assert bought(read_orders(save("\n".join(map(json.dumps, events))))) == {("u1", "A")}


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        (
            "Date,Order #,Status,Customer,Customer type,Product(s),Items sold,Net sales",
            "WooCommerce Analytics.*SKU",
        ),
        (
            "ID,Purchase Point,Purchase Date,Bill-to Name,Customer Email,Status",
            "order grid.*sales_order_item",
        ),
        ("email,customer_id,sku,product_id", "'customer_id' or 'email'.*--customer-column and --item-column"),
        ("Wer,Was", "Wer, Was.*--customer-column and --item-column"),
        ("ID;Reference;New client;Delivery;Customer;Total;Status", "PrestaShop.*order_detail"),
        ("order_id,customer_email,line_item_1,line_item_2", "separate row for each line item"),
        ("customer_id,item_id", "no rows"),
        ('{"user": "a", "sku": ["x", "y"]}', "one row for each item"),
        ('user,sku\na,"[1, 2]"', "one row for each item"),
    ],
)
def test_a_file_that_cannot_be_used_says_what_to_do(save, header, advice):
    with pytest.raises(InputError, match=advice):
        read_orders(save(header))


def test_options_name_columns(save):
    path = save("Kunde;Artikel;Menge;Tag\n(415) 555-2671;x;1;01/02/2025\n4155552671;y;0;01/02/2025\n")
    names = {
        "customer_column": "kunde",
        "item_column": "Artikel",
        "quantity_column": "Menge",
        "time_column": "Tag",
    }
    orders = read_orders(path, OrderOptions(**names, phone_region="US", date_order="day-first"))
    assert (bought(orders), orders.last_times.tolist()) == ({("+14155552671", "x")}, [1_738_368_000])
    with pytest.raises(InputError, match="--date-order"):
        read_orders(path, OrderOptions(**names))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("customer_id,item_id\na,b\n", "--time-column"),
        ("user,sku,date\na,b,2025-01-01\na,b,soon\n", "line 3"),
    ],
)
def test_needed_times(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_orders(save(text), needs_times=True)


def test_ids_are_text_and_customers_keep_their_latest_spelling(save):
    one, two, three = range(1_700_000_001, 1_700_000_004)
    rows = [f"J.Doe@gmail.com,007,{three}", f"jdoe@gmail.com,7,{one}", f"jdoe@gmail.com,007,{two}"]
    rows += ["00123,NA,", "123,1e5,"]
    rows += ["NULL,x,", "0,x,", "c,,", f"{'d' * (MAX_ID + 1)},x,", f"e,{'x' * (MAX_ID + 1)},"]
    orders = read_orders(save("\n".join(["customer_id,item_id,timestamp", *rows])))
    assert orders.item_ids.tolist() == ["007", "1e5", "7", "NA"]
    assert orders.customer_ids.tolist() == ["00123", "123", "J.Doe@gmail.com"]
    assert orders.first_times.tolist() == [NO_TIME, NO_TIME, two, one]
    assert orders.last_times.tolist() == [NO_TIME, NO_TIME, three, one]
    assert orders.tally.skipped == {"no customer": 2, "no item": 1, "ID too long": 2}
    assert (orders.purchases.dtype, orders.purchases.indices.dtype) == (np.float32, np.int32)


def test_skus_that_were_stored_as_floats_meet_those_that_were_not(save):
    floats, mixed = save("user,sku\na,7.0\na,20.0\nb,\n"), save("user,sku\nb,7\nb,2\nb,2.0\n")
    orders = read_orders([floats, mixed], OrderOptions(catalog=save("sku,title\n7.0,Mug\n")))
    assert (orders.item_ids.tolist(), orders.catalog.titles[-1]) == (["2", "2.0", "20", "7"], "Mug")


def test_the_catalog_and_the_customers_may_lie_among_the_orders(tmp_path):
    files = {"orders": "Kunde,sku\n1,x\n", "catalog": "sku\nx\n", "customers": "id,Kunde\n8,1\n9,2\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    options = OrderOptions(tmp_path / "customers", tmp_path / "catalog", customer_column="Kunde")
    assert read_orders(tmp_path, options).customer_ids.tolist() == ["1", "2"]


def test_an_unknown_date_order_is_not_taken_for_either():
    with pytest.raises(InputError, match="day-first or month-first"):
        OrderOptions(date_order="dmy")


@pytest.mark.parametrize("row", ["9.87654E+15,x", "b,9.87654E+12"])
def test_rounded_ids_are_refused_by_line(save, row):
    with pytest.raises(InputError, match=r"line 3\. An ID has lost digits") as caught:
        read_orders(save(f"customer_id,item_id\na,x\n{row}\n"))
    assert "87654" not in str(caught.value)


@pytest.mark.parametrize(
    "listed",
    [
        f"Customer ID,Email\n1,{A}\n2,N@example.com\n3,{B}\n",
        f"email\nN@example.com\n{B}",
        f"N@example.com\n{B}\n",
    ],
)
def test_listed_and_erased_customers(save, listed):
    orders = read_orders(save(SHOPIFY), OrderOptions(customers=save(listed)), erased=lambda key: key == B)
    assert orders.customer_ids.tolist() == ["+14155552671", A, "N@example.com"]
    assert np.diff(orders.purchases.indptr).tolist() == [1, 2, 0]
    assert orders.tally.skipped["erased customer"] == 4


def test_a_matrix():
    values = csr_matrix([[2, 0], [0, 0], [0, 1]])
    orders = read_orders(Matrix(values, [B.encode(), C, "A@example.com"], np.array([7.0, 8.0])))
    assert (bought(orders), orders.customer_keys.tolist()) == ({(B, "7"), (A, "8")}, [A, B, C])
    with pytest.raises(InputError, match="shape"):
        Matrix(values, [A], [7, 8])


def test_referrals_keep_hosts_and_campaigns_only(save):
    rows = [
        "1,a,x,https://www.News.example/story?id=7,/p?utm_campaign=Big+Sale&email=a",
        "1,a,y,,",
        "1,a,y,,",
    ]
    rows += ["2,b,x,news.example,/", "3,c,x,(direct),"]
    referrals = read_orders(save("\n".join(["order,user,sku,Referring Site,Landing Site", *rows]))).referrals
    assert referrals.names.tolist() == ["campaign:big sale", "news.example"]
    assert referrals.counts.toarray().tolist() == [[1, 1], [2, 1]]
    assert referral_names("http://news.example/?utm_campaign=big%20sale")[:2] == referrals.names.tolist()


def test_a_guests_purchase_counts_for_its_referrer(save):
    rows = ["1,a,x,paid,", "2,,x,paid,b.example", "3,,x,refunded,b.example", "4,,unknown,paid,b.example"]
    text = "\n".join(["order,user,sku,status,referrer", *rows, "5,gone,x,paid,b.example"])
    orders = read_orders([save(text), save(text)], erased=lambda key: key == "gone")
    assert (orders.referrals.counts.toarray().tolist(), orders.tally.skipped["no customer"]) == ([[1]], 6)


def test_the_inspect_command(save):
    path = str(save(TILL))
    found = json.loads(CliRunner().invoke(commands, [path, "--json"]).stdout)
    assert [found[key] for key in ("customers", "items", "purchases")] == [1, 1, 1]
    assert found["rows_read"] == found["rows_used"] + sum(found["skipped"].values()) == 6
    text = CliRunner().invoke(commands, [path, "--item-column", "Description"]).stdout
    assert "item = Description" in text
    assert f"1 no customer (first: {path} line 6)" in text


def test_lines_keep_their_order_when_read_in_parallel():
    line = np.arange(400_000)
    order = line // 2 + 1
    lines = {"order": order, "user": np.where(line % 2, 0, order % 997), "sku": order}
    lines |= {"quantity": np.where(line < 333_333, 1, 0), "timestamp": 1_700_000_000 + order}
    orders = read_orders(pa.table(lines))
    rows, columns = orders.purchases.nonzero()
    skus = orders.item_ids.astype(int)[columns]
    assert np.array_equal(orders.last_times, 1_700_000_000 + skus)
    assert np.array_equal(orders.customer_keys.astype(int)[rows], skus % 997)
    assert orders.tally.first == {
        "no customer": "the table row 1993",
        "zero quantity": "the table row 333334",
    }


@pytest.mark.parametrize("odd", ["a,y,z", '"a,y'])
def test_an_irregular_row_far_down(save, odd):
    path = save("user,sku\n" + f"{'a' * 40},x\n" * 250_000 + f"{odd}\nb,y\n")
    tally = read_orders(path).tally
    assert (tally.used, tally.first) == (250_001, {"malformed row": f"{path} line 250002"})
