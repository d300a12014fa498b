"""`store-agent train`, as an operator runs it."""

import numpy as np
import pytest

from shared import harness
from shared.modes import Matching, Release
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import EXTRA_COLUMNS, Engine, Imputation, Method, Preset, Signal, TrainOptions
from store_agent import RefusedError, load_model, recommend
from tests.scripted import refusal_of, stub_of, upload_parts

QUICK = ("--trials", 2)


@pytest.fixture(scope="module")
def model(pair, sample):
    return pair.train(sample.orders, *QUICK)


def test_the_collator_keeps_no_upload_or_result_but_can_audit_the_job(pair, model):
    audit = pair.collator.json("audit")
    assert [path.name for path in (pair.collator_state / "partners").glob("*/*/*")] == []
    assert audit["findings"]["people"] == audit["job"]["matched"] == 60
    assert audit["traffic"]["BlindedPage"]["size"] > 60 * 32
    assert audit["traffic"]["FactorChunk"]["direction"] == "sent"
    status = pair.collator.json("status")
    assert (status["people"], status["epsilon"], status["partners"][0]["matched"]) == (60, 5, 60)


def test_the_model_file_is_as_fixed_and_answers_in_the_stores_ids(pair, sample, tmp_path):
    model = pair.train(sample.orders, "--preset", "paper", *QUICK, out=tmp_path / "m.npz")  # ranks by factors
    with np.load(model, allow_pickle=False) as arrays:
        assert sorted(arrays["customer_ids"]) == sample.customers
        assert arrays["customer_factors"].shape == (60, 64 + EXTRA_COLUMNS)
        assert arrays["item_factors"].dtype == np.float32
        row = arrays["customer_factors"][list(arrays["customer_ids"]).index(sample.customers[7])]
        scores = dict(zip(arrays["item_ids"], arrays["item_factors"] @ row, strict=True))
    answer = pair.store_agent.json("recommend", "--model", model, sample.customers[7].upper(), "-n", 3)
    assert [entry["score"] for entry in answer["items"]] == pytest.approx(
        [scores[entry["item"]] for entry in answer["items"]], abs=1e-4
    )


def test_no_tune_reuses_the_settings(pair, sample, new_store, tmp_path):
    agent, paper = new_store(), TrainOptions(preset=Preset.PAPER, trials=1)
    agent.train(sample.orders, tmp_path / "model.npz", paper)
    again = agent.train(sample.orders, tmp_path / "model.npz", paper, tune=False)
    assert (again.tuned, again.notices, again.matched, again.asked) == (False, (), 60, 0)


def test_no_tune_uploads_nothing_if_browsing_has_no_weight(pair, sample, new_store, tmp_path):
    agent = new_store()
    agent.train(sample.orders, tmp_path / "model.npz", TrainOptions(trials=1))
    agent.state.remember(tuned=agent.state.recall("tuned") | {"settings": Settings().to_dict()})
    pair.tap.clear()
    again = agent.train(sample.orders, tmp_path / "model.npz", TrainOptions(trials=1), tune=False)
    assert (again.tuned, again.release, pair.tap.messages()) == (False, "alone", [])
    assert "nothing was uploaded" in again.notices[0]


def test_a_product_that_nobody_has_bought_is_in_the_model_but_not_in_the_upload(
    pair, sample, model, tmp_path
):
    sold = load_model(model).item_ids.tolist()
    (catalog := tmp_path / "products.csv").write_text(
        "\n".join(["item_id,title", *(f"{i},x" for i in [*sold, "NEW"])])
    )
    pair.tap.clear()
    printed = pair.store_agent(
        "train", sample.orders, "--out", tmp_path / "m.npz", "--catalog", catalog, *QUICK
    )
    assert "New IDs that the collator asked about: 0." in printed.stdout
    upload = next(tapped.message for tapped in pair.tap.to_collator() if tapped.method == "Upload")
    assert (upload.header.items, len(load_model(tmp_path / "m.npz").item_ids)) == (len(sold), len(sold) + 1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.csv", None, "missing.csv"),
        ("columns.csv", "who,what\na@example.com,1\n", "--customer-column"),
        ("shrunk.csv", "customer_id,item_id\na@example.com,1\n", "--allow-shrink"),
        ("guests.csv", "customer_id,item_id\n,1\n", "purchase"),
        (
            "strangers.csv",
            "customer_id,item_id\n" + "".join(f"s{n}@example.org,{n % 3}\n" for n in range(40)),
            "A job needs 20 matched customers",
        ),
    ],
    ids=["missing", "columns", "shrunk", "guests", "strangers"],
)
def test_a_failure_is_one_line_and_leaves_the_model(pair, model, tmp_path, name, content, cause):
    before = model.read_bytes()
    if content:
        (tmp_path / name).write_text(content)
    past_guards = ["--allow-shrink"] if name == "strangers.csv" else []
    result = pair.store_agent("train", tmp_path / name, "--out", model, *past_guards, check=False)
    *progress, error = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert error.startswith("Error: ")
    assert cause in error
    assert "Traceback" not in "".join(progress)
    assert model.read_bytes() == before


def test_an_unreachable_collator_is_one_line(pair, sample, model, monkeypatch):
    monkeypatch.setitem(pair.store_agent.environment, "SIDELIGHT_CONNECT_SECONDS", "0.1")
    pair.kill_collator()
    try:
        result = pair.store_agent("train", sample.orders, "--out", model, check=False)
    finally:
        pair.start_collator()
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"Error: The collator at {pair.address} does not answer")


def test_a_usage_error_exits_with_two(pair, sample):
    assert pair.store_agent("train", sample.orders, check=False).returncode == 2
    assert pair.store_agent("evaluate", sample.orders, "--k", 0, check=False).returncode == 2
    assert pair.collator("invite", "x", "--out", "x", "--release", "raw", check=False).returncode == 2


def test_out_never_overwrites_a_file_that_is_no_model(pair, sample):
    assert (
        "is not a model"
        in pair.store_agent("train", sample.orders, "--out", sample.orders, check=False).stderr
    )


def test_a_customer_without_purchases_is_served_from_browsing(pair, sample, new_store, tmp_path):
    """The paper's cold users. In the sample, a person's interest names both their hosts and their items."""
    from store_agent import OrderOptions

    cold = sample.customers[:10]
    lines = sample.orders.read_text().splitlines(keepends=True)
    (tmp_path / "orders.csv").write_text("".join(line for line in lines if line.split(",")[0] not in cold))
    (tmp_path / "customers.csv").write_text("\n".join(["customer_id", *cold]))
    agent = new_store(release=Release.EXACT, matching=Matching.SHARED_SALT)
    options = TrainOptions(factors=16, preset=Preset.PAPER, signal=(Signal.TOPIC,))
    done = agent.train(
        tmp_path / "orders.csv",
        tmp_path / "model.npz",
        options,
        OrderOptions(customers=tmp_path / "customers.csv"),
    )
    assert (done.customers, done.matched) == (60, 60)
    model = load_model(tmp_path / "model.npz")
    firsts = [recommend(model, customer, 1).items[0].item.split("-")[0].lower() for customer in cold]
    assert (
        sum(first == interest for first, interest in zip(firsts, harness.sample.INTERESTS, strict=False)) >= 6
    )


@pytest.mark.parametrize(
    ("release", "options"),
    [
        (Release.EXACT, TrainOptions(method=Method.IMPUTE, imputation=Imputation.NO_PROB_LAST, trials=2)),
        (Release.EXACT, TrainOptions(engine=Engine.IMPLICIT, trials=2)),
        (Release.COHORT, TrainOptions(engine=Engine.BAYES, trials=2)),
    ],
    ids=["last", "implicit", "bayes"],
)
def test_other_methods_and_engines_rank_a_customers_own_purchases_high(sample, new_store, release, options):
    agent = new_store(release=release)
    orders = agent.read(sample.orders, needs_times=True)
    got = agent.fit(orders, options)
    scores = got.customer_factors @ got.item_factors.T
    assert scores[orders.purchases.nonzero()].mean() > scores.mean()
    assert got.customer_factors.shape[1] == (32 if release == Release.EXACT else 64) + EXTRA_COLUMNS


def test_last_is_refused_under_cohort_with_the_reason(pair, sample, new_store, baskets):
    agent = new_store()
    last = TrainOptions(method=Method.IMPUTE, imputation=Imputation.PROBS_LAST, factors=8)
    pair.tap.clear()
    with pytest.raises(RefusedError, match="own timeline"):
        agent.fit(agent.read(sample.orders, needs_times=True), last)
    assert pair.tap.messages() == [], "no purchase time may leave for a job that cannot run"
    with stub_of(agent.state.root) as stub:
        parts = iter(upload_parts(agent.state.root, baskets, last))
        assert refusal_of(lambda: stub.Upload(parts)) == "REFUSAL_NEEDS_EXACT_RELEASE"


def test_settings_lapse_with_a_new_edition(pair, sample, model):
    pair.train(sample.orders, "--preset", "paper", *QUICK)
    pair.advance_clock(days=181)
    (later := pair.directory / "later.csv").write_text(
        sample.logs.read_text().replace(".example.com/", ".example.net/")
    )
    pair.collator("ingest", later, "--historical")
    again = pair.store_agent.json(
        "train", sample.orders, "--out", model, "--no-tune", "--preset", "paper", *QUICK
    )
    assert again["tuned"]
    assert "lapsed" in again["notices"][0]
