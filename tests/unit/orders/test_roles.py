import json
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from shared.arrays import NO_TIME
from shared.errors import InputError
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_orders
from tests.unit.orders.exports import SHOPIFY, bought, ga4_event

MARCH_14 = 1_741_910_400

# Further columns, their cells on a line that is a purchase, and on one that is not.
UNDONE = [
    ("event", "transaction", "addtocart"),
    ("Action", "Ordered Product", "Viewed Product"),
    ("Transaction Type", "Sale", "Service Fee"),
    ("Order type", "Online", "Return"),
    ("order_status,payment_status", "shipped,paid", "shipped,declined"),
    ("Status,Delivery status", "paid,Late", "paid,Returned to sender"),
    ("state,status", "complete,at_the_engraver", "canceled,at_the_engraver"),
    ("Order State,Order Status", "Texas,COMPLETE", "Ohio,SUSPECTED_FRAUD"),
    ("status_id,Bestellstatus", "2,Versandt", "5,Storniert"),
    ("Estado", "Completado", "Cancelado"),
    ("Outcome", "Delivered", "Cancelled"),
    ("Return_Status", "Not Returned", "Returned"),
    ("Return status", "Rejected", "Approved"),
    ("Return date", "", "2025-03-20"),
    ("Return Reason", "", "Too small"),
    ("date_canceled", "0000-00-00 00:00:00", "2025-03-20 10:00:00"),
    ("Storniert", "FALSCH", "WAHR"),
    ("is_paid", "true", "false"),
    ("purchased", "1", "0"),
    ("test", "False", "True"),
    ("step", "purchase", "view"),
    ("feedback_type", "buy", "add_to_cart"),
    ("type", "orders", "clicks"),
    ("osname", "Delivered", "Payment error"),
    ("Disposition", "Kept", "Returned"),
    ("RMA Status", "", "Received"),
    ("deleted_at", "", "2025-03-20"),
    ("disputed", "false", "true"),
    ("is_booking", "1", "0"),
    ("valid", "1", "0"),
    ("Cantidad (- reembolso)", "2", "0"),
    ("Order_Quantity", "1", "-1"),
    ("Menge", "2", "0"),
    ("Qty,Qty Returned", "2,1", "2,2"),
    ("qty,qty_returned,qty_refunded,qty_canceled", "2,1,1,0", "2,0,1,1"),
    ("customer_order_status", "Resolved", "Void"),
    ("Return date", "9999-12-31", "2025-03-20"),
    ("Payment", "card", "failed"),
    ("Type,Gross", "Website Payment,20", "Payment Refund,-20"),
    ("Net Sales", "$5.00", "($5.00)"),
    ("Total,Refund Amount", "20.00,5.00", "20.00,20.00"),
]
# Columns that only look as if they mattered.
HARMLESS = [
    ("State", "OK", "TX"),
    ("Estado", "SP", "Bahia"),
    ("Marital Status,Subscription status", "Single,Active", "Married,Cancelled"),
    ("Order status,Status", "paid,Gold", "paid,Silver"),
    ("Event name", "Jazz Night", "Hamlet"),
    ("Type", "Shirt", "Cart"),
    ("Returning customer,Returnable,Return by", "yes,yes,2025-04-01", "no,no,2025-04-02"),
    ("price,total_returns,return_count", "1,0,0", "1,7,1"),
    ("Vendor status,sales_channel_id", "Gold,2", "Silver,-1"),
    ("Tender", "Invoice", "Transfer"),
    ("Attribution", "click", "view"),
    ("Units", "kg", "box"),
    ("Amount", "-20.00", "-5.00"),
    ("Profit,Discount amount", "5,-1", "-3,-1"),
]


def items(save, columns, first, second):
    path = save(f"user,sku,{columns}\na,x,{first}\na,y,{second}\n")
    return {item for _, item in bought(read_orders(path))}


@pytest.mark.parametrize(("columns", "sold", "unsold"), UNDONE)
def test_a_column_that_undoes_a_sale_is_found(save, columns, sold, unsold):
    assert items(save, columns, sold, unsold) == {"x"}


@pytest.mark.parametrize(("columns", "first", "second"), HARMLESS)
def test_a_column_is_confirmed_by_its_values(save, columns, first, second):
    assert items(save, columns, first, second) == {"x", "y"}


@pytest.mark.parametrize(
    ("columns", "cells", "option"),
    [
        ("Refund amount", "5.00", "--amount-column"),
        ("event", "Wishlist", "--purchase-words"),
        ("status_id", "5", "--purchase-words"),
        ("current_state", "6", "--purchase-words"),
        ("qty_a,qty_b", "1,2", "--quantity-column"),
        ("start,end", "2025-03-14,2025-03-15", "--time-column"),
        ("date", "01/02/2025", "--date-order"),
        ("date", "spring", "no times that can be read"),
    ],
)
def test_a_weak_guess_is_a_question(save, columns, cells, option):
    with pytest.raises(InputError, match=option):
        items(save, columns, cells, cells)


def test_codes_for_the_kind_of_transaction_are_asked_about(save):
    with pytest.raises(InputError, match=r"'Transaction type'.*'R'"):
        items(save, "Transaction type", "S", "R")


def test_typed_tables_and_json_are_confirmed_too(save):
    rows = [
        {"user": "a", "sku": sku, "state": "TX", "is_paid": sku == "x", "sold_on": "2025-03-14"}
        for sku in "xy"
    ]
    for given in (pd.DataFrame(rows), save("\n".join(map(json.dumps, rows)))):
        orders = read_orders(given)
        assert (bought(orders), orders.last_times.tolist()) == ({("a", "x")}, [MARCH_14])


def test_a_negative_amount_takes_back_a_purchase_only_if_it_is_all_of_it(save):
    rows = "a,x,20\na,x,-5\na,y,20\na,y,-20\na,z,20\na,z,20\na,z,-20\n"
    assert bought(read_orders(save(f"user,sku,amount\n{rows}"))) == {("a", "x"), ("a", "z")}


def test_an_orders_refund_is_set_against_the_whole_order(save):
    rows = "1,a,x,5,10\n1,a,y,50,10\n2,b,x,5,55\n2,b,y,50,55\n"
    orders = read_orders(save(f"order,user,sku,price,order refund amount\n{rows}"))
    assert bought(orders) == {("a", "x"), ("a", "y")}


@pytest.mark.parametrize(
    ("columns", "cells", "seconds"),
    [
        ("signup_date,order_purchase_timestamp,delivered_on", "2020-01-01,2025-03-14,2025-03-20", 0),
        ("Bestelldatum", "14.03.2025", 0),
        ("Date,Time", "3/14/2025,1:05 PM", 47_100),
        ("timestamp,t_dat,phone_no", "7,2025-03-14,1700000000", 0),
        ("ts", f"{MARCH_14}", 0),
    ],
)
def test_the_time_of_the_order_is_found(save, columns, cells, seconds):
    orders = read_orders(save(f"user,sku,{columns}\na,x,{cells}\n"))
    assert (orders.last_times.tolist(), orders.notes) == ([MARCH_14 + seconds], [])


@pytest.mark.parametrize(
    ("column", "cell"),
    [("Ship Date", "2025-03-14"), ("timestamp", "81"), ("sale_date", "W11"), ("date", "1970-01-01")],
)
def test_a_column_that_gave_no_times_is_named(save, column, cell):
    orders = read_orders(save(f"user,sku,{column}\na,x,{cell}\n"))
    assert orders.last_times.tolist() == [NO_TIME]
    assert f"'{column}'" in orders.notes[0]


def test_implausible_times_are_counted_in_a_note(save):
    soon, far = (f"{datetime.now(UTC) + timedelta(days):%F}" for days in (30, 900))
    rows = "a,x,2025-03-14\n" * 300 + f"a,t,\na,u,81\na,v,1970-01-01\na,y,{soon}\na,z,{far}\n"
    orders = read_orders(path := save(f"user,sku,date\n{rows}"))
    assert orders.last_times.tolist() == [NO_TIME] * 3 + [MARCH_14] + [NO_TIME] * 2
    assert f"future: 4 (first: {path} line 303)" in orders.notes[0]


def test_naming_one_column_leaves_the_others_on(save):
    by_order = read_orders(save(SHOPIFY), OrderOptions(customer_column="Name"))
    assert by_order.tally.skipped == {"cancelled": 2, "refunded": 2}
    path = save("user,sku,status,Fate\na,x,paid,sold\na,y,refunded,sold\na,z,paid,void\n")
    assert bought(read_orders(path, OrderOptions(status_column="Fate"))) == {("a", "x")}


def test_a_person_behind_an_id_for_each_order(save):
    path = save("order_id,customer_id,product_id,customer_unique_id\n1,k1,x,ann\n2,k2,y,ann\n")
    assert read_orders(path).customer_ids.tolist() == ["ann"]


def test_stand_ins_are_nobody_and_an_erasure_under_a_former_key_holds(save):
    spelt = "0x" + "AB" * 32
    path = save(f"email,sku\nno-reply@shop.example,x\n{spelt},x\n\\x{'cd' * 32},x\n")
    orders = read_orders(path, erased=lambda key: key == spelt)
    assert orders.customer_keys.tolist() == ["cd" * 32]
    assert orders.tally.skipped == {"no customer": 1, "erased customer": 1}


def test_etsy(save):
    header = "Sale Date,Item Name,Buyer,Quantity,Transaction ID,Listing ID,Order ID,SKU\n"
    orders = read_orders(
        save(f"{header}03/04/25,Owl,A (a1),1,9,71,5,\n03/04/25,Owl print,B (b2),1,8,71,6,\n")
    )
    assert (orders.item_ids.tolist(), set(orders.last_times)) == (["71"], {MARCH_14 - 10 * 86_400})


def test_a_google_analytics_purchase_has_its_sessions_referrer(save):
    session = {"manual_campaign": {"source": "blog.example", "campaign_name": "spring"}}
    sources = {"traffic_source": {"source": "first.example"}, "session_traffic_source_last_click": session}
    events = [ga4_event("spin_wheel", "u", None), ga4_event("purchase", "u", "T", "x") | sources]
    events[0]["collected_traffic_source"] = {"manual_source": "blog.example"}
    orders = read_orders(save("\n".join(map(json.dumps, events))))
    assert orders.referrals.names.tolist() == ["blog.example", "campaign:spring"]
