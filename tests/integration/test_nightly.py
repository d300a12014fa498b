"""A live model from day to day: training alone, the guards, `update`, `rollback` and `forget`."""

import os
import random
import shutil
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from shared.errors import InputError, StateError
from shared.recipe.options import TrainOptions
from store_agent import OrderOptions, load_model, recommend, rollback, train_alone, update
from store_agent.forget import forget
from store_agent.partnership.state import AgentState
from store_agent.publishing import KEPT_MODELS, ModelFile, rewrite
from store_agent.training import train
from tests.operation.faults import BIN, plain_environment

QUICK = TrainOptions(trials=1)
ANN = "c7@example.com"
ITEMS = [f"I{number:02}" for number in range(20)]


def orders_on(days, customers=range(40), items=ITEMS):
    """Each customer buys one item every third day."""
    return pd.DataFrame(
        [
            (
                f"c{c}@example.com",
                items[(c * 7 + day) % len(items)],
                pd.Timestamp("2025-01-01") + pd.Timedelta(days=day),
            )
            for day in days
            for c in customers
            if (c + day) % 3 == 0
        ],
        columns=["customer_id", "item_id", "timestamp"],
    )


def catalog_of(items, in_stock=ITEMS):
    stock = ["in stock" if item in in_stock else "out of stock" for item in items]
    return pd.DataFrame(
        {"item_id": items, "title": [f"Thing {item}" for item in items], "availability": stock}
    )


ORDERS = orders_on(range(18))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model.npz"
    train(ORDERS, path, QUICK, OrderOptions(catalog=catalog_of(ITEMS)))
    return path


@pytest.fixture
def live(trained, tmp_path):
    return shutil.copy(trained, tmp_path / "model.npz")


def store_agent(*arguments, cwd=None):
    command = [BIN / "store-agent", *arguments]
    return subprocess.run(command, cwd=cwd, env=plain_environment(), capture_output=True, text=True)


def holders(folder, customer=ANN):
    """The files that hold an ID, as UTF-8 or as one of NumPy's strings."""
    spellings = customer.encode(), customer.encode("utf-32-le")
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".csv")
    return sorted(path for path in files if any(text in path.read_bytes() for text in spellings))


def test_a_data_frame_becomes_a_model_that_can_be_saved_and_asked(tmp_path):
    train_alone(ORDERS, QUICK, catalog=catalog_of([*ITEMS, "NEW"], [*ITEMS, "NEW"])).save(tmp_path / "m.npz")
    model = load_model(tmp_path / "m.npz")
    assert recommend(model, ANN, 3).items[0].title.startswith("Thing")
    assert model.about["release"] == "alone" and "NEW" in model.item_ids


def test_the_commands_of_a_store_with_no_state(tmp_path):
    ORDERS.to_csv(tmp_path / "orders.csv", index=False)
    orders_on([18, 19, 20], range(41)).to_csv(tmp_path / "today.csv", index=False)
    catalog_of(ITEMS[2:]).to_csv(tmp_path / "products.csv", index=False)

    def run(line):
        result = store_agent(*line.split(), cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert run("train orders.csv --alone --out model.npz --catalog products.csv --trials 1").splitlines() == [
        "Wrote model.npz: 40 customers, 20 items, 240 purchases.",
        "Items that the catalog does not list, and that are not recommended: 2.",
    ]
    assert "41 customers (+1), 281 purchases (+41), 18 available" in run("update --model model.npz today.csv")
    assert run(f"forget --model model.npz {ANN}").count("Changed ") == 2
    assert "39 customers (-1)" in run("rollback --model model.npz")
    assert holders(tmp_path) == []
    for line in "train orders.csv --out model.npz", "update --model model.npz", f"forget {ANN}":
        assert store_agent(*line.split(), cwd=tmp_path).returncode == 2


def test_no_tune_reuses_the_settings_in_the_last_model(live):
    again = train(ORDERS, live, QUICK, tune=False)
    assert not again.tuned and "had a catalog" in again.notices[0]
    other = train(ORDERS, live, TrainOptions(trials=1, engine="implicit"), tune=False)
    assert other.tuned and "No settings were saved" in other.notices[0]


@pytest.mark.parametrize(
    ("orders", "catalog", "cause"),
    [
        (orders_on(range(18), range(10)), None, "10 customers, under half of the live model's 40"),
        (orders_on(range(15, 18)), None, "40 purchases, under half of the live model's 240"),
        (orders_on(range(17)), None, "newest order is of 2025-01-17T00:00:00Z"),
        (ORDERS.drop(columns="timestamp"), None, "newest order has no time"),
        (ORDERS, catalog_of(ITEMS, []), "No item is available"),
        (ORDERS, catalog_of(ITEMS, ITEMS[:9]), "9 available items, under half of the live model's 20"),
        (ORDERS, catalog_of(ITEMS[:5]), r"lacks the items of 7\d% of recent sales"),
    ],
    ids=["customers", "purchases", "stale", "untimed", "sold out", "mostly sold out", "short catalog"],
)
def test_a_broken_export_does_not_go_live(live, orders, catalog, cause):
    before, reading = live.read_bytes(), OrderOptions(catalog=catalog)
    with pytest.raises(InputError, match=f"{cause}.*--allow-shrink"):
        train(orders, live, QUICK, reading, tune=False)
    if catalog is not None:
        with pytest.raises(InputError, match=cause):
            update(live, catalog=catalog)
    assert live.read_bytes() == before
    train(orders, live, QUICK, reading, tune=False, allow_shrink=True)
    assert live.read_bytes() != before


def test_updates_do_not_push_out_the_last_training_and_rollback_walks_back(live):
    names = [load_model(live).name]
    train(orders_on(range(19)), live, QUICK, tune=False)
    for day in range(19, 21 + KEPT_MODELS):
        names.append(load_model(live).name)
        update(live, orders_on([day]))
    update(live, orders_on([day]))  # changes nothing, so it is no step
    assert len(set(names)) == len(names)
    live.write_bytes(b"damaged")
    expected = [*reversed(names[-KEPT_MODELS:]), names[0]]
    assert [rollback(live).name for _ in expected] == expected
    with pytest.raises(StateError, match="No earlier model"):
        rollback(live)


def test_an_hour_without_orders_does_not_hold_the_catalog_back(live, tmp_path):
    (quiet := tmp_path / "quiet.csv").write_text("customer_id,item_id,timestamp\n")
    done = update(live, quiet, catalog=catalog_of(ITEMS, ITEMS[1:]))
    assert done.after.available_items == 19 and "no purchases" in done.notices[0]


def test_update_says_of_a_catalog_what_train_says(live):
    reading = OrderOptions(catalog=catalog_of(ITEMS).drop(columns="availability"))
    notices = update(live, reading=reading).notices
    assert "holds no stock" in notices[0]
    assert notices == train(ORDERS, live, QUICK, reading, tune=False).notices


def test_an_update_waits_for_a_running_train_and_an_erasure_does_not(live, tmp_path):
    def start(line):
        command = [BIN / "store-agent", *line.split()]
        return subprocess.Popen(command, cwd=tmp_path, env=plain_environment(), stderr=subprocess.PIPE)

    ORDERS.to_csv(tmp_path / "orders.csv", index=False)
    orders_on([18], [42]).to_csv(tmp_path / "today.csv", index=False)
    catalog_of(ITEMS, ITEMS[1:]).to_csv(tmp_path / "products.csv", index=False)
    with start("train orders.csv --alone --out model.npz --trials 1") as training:
        assert training.stderr.readline().startswith(b"Reading")
        training.send_signal(signal.SIGSTOP)
        try:
            updating = start("update --model model.npz today.csv --catalog products.csv")
            assert b"Waiting for `store-agent train` to finish ...\n" in updating.stderr
            assert forget(None, [ANN], live) == 1
        finally:
            training.send_signal(signal.SIGCONT)
        for process in training, updating:
            process.communicate()
            assert process.returncode == 0
    model = load_model(live)
    assert model.find_customer("c42@example.com") is not None and model.find_customer(ANN) is None
    assert model.item_available.sum() == 19


def test_a_model_that_would_not_load_does_not_go_live(live):
    before = live.read_bytes()
    with pytest.raises(StateError, match="not a finite number"):
        rewrite(live, lambda model: replace(model, item_factors=model.item_factors * np.float32("nan")))
    assert live.read_bytes() == before


def test_a_failed_write_leaves_no_step_to_roll_back(live, monkeypatch):
    update(live, orders_on([18]))
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(os, "fsync", lambda _: os.close(-1))
        update(live, orders_on([19]))
    assert rollback(live).after.purchases == 240


@pytest.mark.parametrize("seed", range(3))
def test_an_erased_customer_never_comes_back(trained, live, seed):
    steps = [
        lambda: train(ORDERS, live, QUICK, tune=False, allow_shrink=True),
        lambda: update(live, orders_on(range(18, 24))),
        lambda: (update(live, orders_on([30])), rollback(live)),
        lambda: (shutil.copy(trained, live), update(live, orders_on([31])), rollback(live)),
        lambda: (shutil.copy(trained, live), update(live, orders_on([32]))),
        lambda: (live.unlink(), train(ORDERS, live, QUICK)),
    ]
    update(live, orders_on([18]))
    assert len(holders(live.parent)) == 2
    assert forget(None, [ANN.upper()], live) == 1
    for step in random.Random(seed).sample(steps, len(steps)):
        step()
        assert holders(live.parent) == []
    assert ModelFile(live).without_erased(load_model(trained)).find_customer(ANN) is None


@pytest.fixture
def shop(tmp_path):
    """A folder with a state, and a model that was trained with it."""
    state = AgentState.open_or_create(tmp_path / "shop/state")
    train(ORDERS, tmp_path / "shop/model.npz", QUICK, state=state, alone=True)
    return tmp_path / "shop"


def test_erasures_pass_between_the_state_and_the_model(shop):
    forget(None, [ANN], shop / "model.npz")
    for name in "model.npz", "other.npz":
        train(ORDERS, shop / name, QUICK, state=AgentState(shop / "state"), alone=True)
    update(shop / "other.npz", ORDERS)
    assert holders(shop) == []


@pytest.mark.parametrize("released_format", [False, True])
def test_forget_in_a_copied_folder_changes_the_copy_and_names_the_original(shop, released_format):
    if released_format:
        AgentState(shop / "state").remember(models=[str(shop / "model.npz")])
    copy = shutil.copytree(shop, shop.with_name("copy"))
    result = store_agent("forget", "--state", "state", ANN, cwd=copy)
    assert (result.returncode, result.stdout) == (1, f"Changed {copy / 'model.npz'}\n")
    assert f"{shop / 'model.npz'} was left alone" in result.stderr
    assert (holders(copy), holders(shop)) == ([], [shop / "model.npz"])
    forget(copy / "state", [ANN], gone=[shop / "model.npz"])
    assert forget(copy / "state", ["c8@example.com"]) == 1
    assert holders(shop) == [shop / "model.npz"]


def test_forget_follows_a_moved_folder(shop):
    moved = shop.rename(shop.with_name("moved"))
    assert forget(moved / "state", [ANN]) == 1
    assert holders(moved) == []


def test_forget_fails_for_a_missing_file_until_it_is_said_to_be_gone(shop):
    state, model = shop / "state", shop / "model.npz"
    with pytest.raises(InputError, match="still there"):
        forget(state, [ANN], gone=[model])
    elsewhere = model.rename(shop / "elsewhere.npz")
    for _ in range(2):
        with pytest.raises(StateError, match=f"{model} was not found.*--gone"):
            forget(state, [ANN])
    assert forget(state, [ANN], elsewhere, gone=[model]) == 1
    assert (forget(state, [ANN]), holders(shop)) == (0, [])


def test_a_damaged_model_fails_forget_but_its_earlier_ones_are_cleaned(live, shop):
    update(shop / "model.npz", orders_on([18]))
    os.truncate(shop / "model.npz", 1000)
    with pytest.raises(StateError, match=r"model\.npz could not be changed.*damaged"):
        forget(shop / "state", [ANN], live)
    assert np.isin(holders(shop.parent), [shop / "model.npz"]).all()
