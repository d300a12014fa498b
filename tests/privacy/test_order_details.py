"""The times, counts, prices, ratings and text that the store's ranker reads do not shape an upload."""

import pyarrow as pa
import pytest

from shared import harness
from shared.harness.plugin import DOZEN
from shared.utc import format_utc
from store_agent import Agent, OrderOptions, TrainOptions
from store_agent.partnership import outbound
from tests.operation.faults import acting_as

CUT = 1_700_001_234


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return harness.write_sample(tmp_path_factory.mktemp("sample"), people=12)


@pytest.fixture(scope="module")
def pair(sample):
    with harness.pair(logs=sample.logs, **DOZEN) as pair:
        yield pair


def orders_of(agent, sample, shop):
    """Two shops whose customers bought the same items, and which differ in everything else."""
    pairs = [(customer, (n + step) % 5) for n, customer in enumerate(sample.customers) for step in (0, 1)]
    lines = [
        {
            "customer_id": customer,
            "item_id": f"SKU-{item}",
            "order_id": f"{shop}-{n // shop}",
            "timestamp": format_utc(CUT + (-1) ** shop * n * 86_400),
            "quantity": 1 + n % (shop + 1),
            "price": 9.5 * shop + n,
            "stars": 1 + n * shop % 5,
            "title": f"Title {shop} {item}",
            "referrer": f"https://from{shop}.example.com/",
        }
        for n, (customer, item) in enumerate(pairs * shop)
    ]
    products = [
        {"item_id": f"SKU-{item}", "title": f"Ware {shop}", "category": f"Kind {item % shop}", "price": shop}
        for item in range(5 + shop)  # some that nobody has bought
    ]
    reading = OrderOptions(catalog=pa.Table.from_pylist(products), rating_column="stars")
    return agent.read(pa.Table.from_pylist(lines), reading)


def upload_of(pair, store, sample, shop, **asked):
    """The upload's messages, without its random keys. The store's seed fixes the shuffle."""
    pair.tap.clear()
    with acting_as(store):
        agent = Agent(store.state)
        agent.fit(orders_of(agent, sample, shop), TrainOptions(trials=1), **asked)
    parts = [tapped.message for tapped in pair.tap.to_collator() if tapped.method == "Upload"]
    parts[0].header.key = parts[0].header.replaces = b""
    return parts


def test_only_who_bought_what_shapes_an_upload_and_a_cut_stays_home(pair, sample, monkeypatch):
    first = upload_of(pair, pair.store_agent, sample, 1)
    assert upload_of(pair, pair.store_agent, sample, 2, before=CUT) == first

    monkeypatch.setattr(outbound, "cut_time", lambda before, release: before)  # a planted leak
    assert upload_of(pair, pair.store_agent, sample, 2, before=CUT) != first


def test_under_exact_only_the_hour_of_a_cut_leaves(pair, sample):
    exact, cut = pair.add_store("exact", "--release", "exact"), 4_000_000_123
    plain, with_cut = upload_of(pair, exact, sample, 1), upload_of(pair, exact, sample, 2, before=cut)
    assert with_cut[0].header.before == cut - cut % 3600
    with_cut[0].header.ClearField("before")
    assert with_cut == plain
