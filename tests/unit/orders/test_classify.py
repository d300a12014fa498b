import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store_agent.orders import values
from store_agent.orders.lines.words import Status, status
from store_agent.orders.options import OrderOptions
from store_agent.orders.reading import read_orders
from tests.unit.orders.exports import MAGENTO, bought

HEADER = "order,customer,sku,quantity,order status,updated at\n0,anchor,z,1,,\n"


def pairs(save, *exports, header=HEADER):
    """What is bought, which must not depend on the order of the files."""
    paths = [save(header + export) for export in exports]
    forward, backward = (bought(read_orders(files)) for files in (paths, paths[::-1]))
    assert forward == backward
    return forward - {("anchor", "z")}


@pytest.mark.parametrize(
    ("earlier", "later", "stands"),
    [
        ("paid,", "refunded,", False),
        ("pending,", "voided,", False),
        ("pending,", "failed,", False),
        ("failed,", "processing,", True),
        ("paid,", "partially_refunded,", True),
        ("cancelled,2025-01-01", "paid,2025-01-02", True),
    ],
)
def test_the_latest_status_wins_for_the_whole_order(save, earlier, later, stands):
    found = pairs(save, f"1,a,x,1,{earlier}\n1,,y,1,,\n", f"1,a,x,1,{later}\n")
    assert found == ({("a", "x"), ("a", "y")} if stands else set())


def test_an_export_without_times_of_change_is_not_taken_for_the_older(save):
    assert pairs(save, "1,a,x,1,paid,2025-01-01\n", "1,a,x,1,refunded,\n") == set()


def test_order_numbers_that_went_through_a_spreadsheet(save):
    assert pairs(save, "1001.0,a,x,1,paid,\n", "1001,a,x,1,refunded,\n") == set()
    rows = "5.1E+12,a,x,paid,2025-01-01\n5.1E+12,,y,,2025-01-01\n5.1E+12,a,w,refunded,2025-01-02\n"
    assert pairs(save, rows, header="order,customer,sku,order status,date\n") == {("a", "x"), ("a", "y")}


def test_a_status_on_each_first_line_holds_for_the_order(save):
    header = "order,customer,sku,status\n"
    assert pairs(save, "1,a,x,cancelled\n1,,y,\n2,a,w,paid\n", header=header) == {("a", "w")}
    assert pairs(save, "1,a,x,returned\n1,,y,\n2,a,w,\n", header=header) == {("a", "y"), ("a", "w")}


@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), ("TRUE", "FALSE"), ("1", "0")])
@pytest.mark.parametrize(
    ("column", "named"), [("Cancelled", None), ("is_returned", None), ("Was voided?", "Was voided?")]
)
def test_a_column_of_yes_and_no(save, column, named, yes, no):
    path = save(f"order,user,sku,{column}\n1,a,x,{yes}\n1,a,y,{no}\n")
    assert bought(read_orders(path, OrderOptions(status_column=named))) == {("a", "y")}


@pytest.mark.parametrize("field", ["cancelled_at", "order_status", "is_refunded"])
def test_a_field_of_json_that_first_comes_late(save, field):
    late = {"user": "a", "sku": "y", field: "cancelled" if "status" in field else True}
    lines = [{"user": "a", "sku": "x"}] * 1_500 + [late]
    assert bought(read_orders(save("\n".join(map(json.dumps, lines))))) == {("a", "x")}


def test_two_shops_may_share_order_numbers(save):
    assert pairs(save, "1,a,x,1,paid,\n", "1,b,x,1,refunded,\n") == {("a", "x")}


def test_guests_do_not_join_an_order_that_is_only_a_placeholder(save):
    assert pairs(save, "NULL,a,x,1,,\nNULL,,y,1,,\n") == {("a", "x")}


def test_guests_do_not_join_an_earlier_receipt_of_the_same_number(save):
    rows = "17,a,x,2025-01-01\n17,,y,2025-01-02\n"
    assert pairs(save, rows, header="receipt no,customer,sku,date\n") == {("a", "x")}


def test_an_event_column_filters_only_web_events(save):
    header = "user_id,item_id,event_type\n"
    assert pairs(save, "a,x,purchase\na,y,like\n", "a,w,add_to_cart\n", header=header) == {("a", "x")}
    for sold in ("Jazz session", "Payment"):
        assert pairs(save, f"a,x,{sold}\na,y,{sold}\na,y,Refund\n", header=header) == {("a", "x")}


def test_a_repeated_purchase_is_undone_by_one_return(save):
    assert pairs(save, "1,a,x,1,,\n", "1,a,x,1,,\n2,a,x,-1,refunded,\n") == set()
    dated = "customer,sku,quantity,date\nanchor,z,1,\n"
    assert pairs(save, "a,x,1,2025-01-01\n", "a,x,1,2025-01-01\na,x,-1,2025-01-02\n", header=dated) == set()


def test_a_repeated_return_counts_once(save):
    assert pairs(save, "1,a,x,2,,\n2,a,x,-1,,\n", "2,a,x,-1,,\n") == {("a", "x")}


def test_one_line_of_an_order_may_be_returned(save):
    header = "order,customer,sku,status\n"
    assert pairs(save, "1,a,x,shipped\n1,a,y,shipped\n", "1,a,y,returned\n", header=header) == {("a", "x")}


def test_a_later_export_has_more_refunded(save):
    later = MAGENTO.replace("Mug,2.0000,0.0000", "Mug,2.0000,2.0000")
    assert pairs(save, MAGENTO, later, header="") == {("b@example.com", "CAP")}


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["", "2", "(3)", "3-", "\u22124", "\uff15", "2 pcs", "1e2"], [1, 2, -3, -3, -4, 5, 2, 100]),
        (["1,200", "2", "1,200.5"], [1200, 2, 1200.5]),
        (["1.200", "2", "1 200"], [1200, 2, 1200]),
        (["1.200", "0.25", "2"], [1.2, 0.25, 2]),
        (["1.000", "-2.000"], [1, -2]),
        (["1.200,5", "6,0"], [1200.5, 6]),
    ],
)
def test_quantities(texts, numbers):
    assert values.quantities(texts).tolist() == numbers


def test_statuses_that_only_mention_a_refund_are_purchases():
    texts = ["partially_refunded", "Not returned", "refund requested", "non-refundable", "closed"]
    texts += ["Teilweise erstattet", "Partiellement remboursée", "Abgeschlossen"]
    assert {*map(status, texts)} == {Status.PAID}


@pytest.mark.parametrize(
    ("texts", "meaning"),
    [
        (["orderCancelled", "Storniert", "Annulée", "Cancelado", "geannuleerd"], Status.CANCELLED),
        (["Refund issued", "Rückerstattet", "Remboursé", "Rimborsato"], Status.REFUNDED),
        (["return_received", "Retoure", "Devuelto"], Status.RETURNED),
        (["Fehlgeschlagen", "Échouée"], Status.FAILED),
    ],
)
def test_statuses_in_other_words(texts, meaning):
    assert {*map(status, texts)} == {meaning}


ORDER = st.tuples(
    st.sampled_from(["a", "b", ""]),
    st.dictionaries(st.sampled_from("xyw"), st.integers(-2, 3), min_size=1),
    st.booleans(),
    st.sets(st.integers(0, 1), min_size=1),
)


@pytest.mark.fuzz
@given(st.lists(ORDER, max_size=8))
def test_overlapping_exports_give_what_one_complete_export_would(save, history):
    exports, net, rows = [HEADER] * 2, Counter(), 2
    for number, (customer, items, cancelled, files) in enumerate(history, 1):
        for file in files:
            status = "cancelled" if cancelled and file == max(files) else "paid"
            for line, (item, quantity) in enumerate(items.items()):
                exports[file] += (
                    f"{number},{customer * (not line)},{item},{quantity},{status * (not line)},\n"
                )
                rows += 1
        if customer and not cancelled:
            net.update({(customer, item): quantity for item, quantity in items.items()})
    orders = read_orders([*map(save, exports)])
    assert bought(orders) == {*+net, ("anchor", "z")}
    assert orders.tally.read == rows
