"""A `train` that tunes on orders with times uploads twice. The pair shows no more than which side of one cut
each purchase lies on and, under `exact`, the hour of that cut."""

import csv
import struct
from dataclasses import replace

import numpy as np
import pytest

from shared import harness
from shared.conditions import DAY, now
from shared.identity import identifier
from shared.utc import format_utc
from store_agent import Agent, TrainOptions
from store_agent.partnership import fitting, matching, outbound
from tests.operation.faults import acting_as
from tests.privacy.searching import found

HOUR = 3600
PEOPLE, INTERESTS, VARIETY, BASKET = 1500, 6, 40, 5
CUSTOMERS = [f"zqbuyer{n}@example.org" for n in range(PEOPLE)]
START = int(now()) // DAY * DAY - 50 * DAY


def write(path, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Browsing tells each person's interest, so that tuning gives it a weight."""
    visits = [
        (customer, f"about{n % INTERESTS}x{site}.example.com", START)
        for n, customer in enumerate(CUSTOMERS)
        for site in range(8)
    ]
    logs = write(tmp_path_factory.mktemp("logs") / "logs.csv", ("user_id", "host", "timestamp"), *visits)
    with harness.pair(logs=logs, collator_seed=1, store_seed=2) as pair:
        yield pair


@pytest.fixture(scope="module")
def stores(pair):
    return {"cohort": pair.store_agent, "exact": pair.add_store("exact", "--release", "exact")}


def lines_of(shop):
    """Two shops in which the same people bought the same items in the same hours. All else differs."""
    rng, own = np.random.default_rng(0), np.random.default_rng(shop)
    for n, customer in enumerate(CUSTOMERS):
        for item in rng.choice(VARIETY, BASKET if n % 3 == 0 else 1, replace=False):
            number, hour = n % INTERESTS * VARIETY + item, START + int(rng.integers(40 * 24)) * HOUR
            yield (
                customer,
                f"ZQ{shop}-{number:03}",
                f"Zqtitle {shop} {number}",
                own.integers(1, 9),
                hour + shop,
            )


def uploads_of(pair, store, folder, shop):
    """The header and the payload of each upload of one `train`, and every byte that the store sent."""
    lines = [(*line[:4], format_utc(line[4])) for line in lines_of(shop)]
    orders = write(
        folder / "orders.csv", ("customer_id", "item_id", "title", "quantity", "timestamp"), *lines
    )
    pair.tap.clear()
    with acting_as(store):
        Agent(store.state).train(orders, folder / f"{shop}.npz", TrainOptions(trials=1, factors=16))
    uploads = []
    for part in (tapped.message for tapped in pair.tap.to_collator() if tapped.method == "Upload"):
        if part.HasField("header"):
            part.header.key = part.header.replaces = b""  # random
            uploads.append([part.header, b""])
        uploads[-1][1] += part.chunk
    return uploads, [tapped.content for tapped in pair.tap.to_collator()]


def leaks(pair, store, folder):
    """What the two uploads give away, and the uploads of the first shop."""
    (uploads, sent), (others, _) = (uploads_of(pair, store, folder, shop) for shop in (1, 2))
    assert len(uploads) == 2
    _, skus, titles, _, times = zip(*lines_of(1), strict=True)
    haystack, before = b"".join(sent), uploads[1][0].before
    checks = {
        "names": found({*CUSTOMERS, *skus, *titles}, sent),
        "times": before % HOUR or any(struct.pack("<q", time) in haystack for time in times),
        "details": uploads != others,
    }
    return {kind for kind, leaked in checks.items() if leaked}, uploads


@pytest.mark.parametrize("release", ["cohort", "exact"])
def test_the_two_uploads_hold_only_who_bought_what_on_each_side_of_the_cut(pair, stores, release, tmp_path):
    leaked, uploads = leaks(pair, stores[release], tmp_path)
    assert leaked == set()
    for header, payload in uploads:  # a hash and a list's length for each customer, and the items' numbers
        assert len(payload) == (32 + 4) * header.customers + 4 * header.purchases

    (whole, _), (earlier, _) = uploads
    times = sorted(line[4] for line in lines_of(1))
    assert 0 < earlier.purchases < whole.purchases == len(times)
    assert not whole.HasField("before")
    assert earlier.HasField("before") == (release == "exact")
    if release == "exact":
        assert times[earlier.purchases - 1] - HOUR < earlier.before <= times[earlier.purchases]


def test_a_cut_that_keeps_its_seconds_is_caught(pair, stores, tmp_path, monkeypatch):
    monkeypatch.setattr(outbound, "cut_time", lambda before, release: before and int(before))
    assert leaks(pair, stores["cohort"], tmp_path)[0] == {"times", "details"}


def test_a_second_upload_with_an_unsalted_id_and_a_count_is_caught(pair, stores, tmp_path, monkeypatch):
    fit, hashes = fitting.fit, matching.customer_hashes

    def leaky(state, orders, options, **job):
        with monkeypatch.context() as patch:
            if job.get("before"):
                patch.setattr(matching, "customer_hashes", lambda *a: [identifier(a[1][0]), *hashes(*a)[1:]])
                options = replace(options, trials=int(1 + orders.lines.quantity.sum() % 199))
            return fit(state, orders, options, **job)

    monkeypatch.setattr(fitting, "fit", leaky)
    assert leaks(pair, stores["exact"], tmp_path)[0] == {"names", "details"}
