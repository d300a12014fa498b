import json
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

import store_agent as api
from shared import harness
from shared.errors import InputError, StateError
from store_agent import training
from store_agent.cli import app
from store_agent.experiments.arms import ARMS, EXTRA, assign, running

BRIEF = api.TrainOptions(factors=8, trials=1)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return harness.write_sample(tmp_path_factory.mktemp("sample"), people=300)


@pytest.fixture(scope="module")
def trained(sample):
    return api.train_alone(sample.orders, BRIEF)


@pytest.fixture
def path(trained, tmp_path):
    trained.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def arms(path, customers):
    model = api.load_model(path)
    return [assign(model, customer)[1] for customer in customers]


def test_a_store_on_its_own_has_two_arms_and_a_joined_one_three(path, trained):
    newcomers = [f"new{number}@example.com" for number in range(3000)]
    first = api.start_experiment(path)
    assert Counter(arms(path, newcomers)) == pytest.approx({"alone": 1500, "best-sellers": 1500}, abs=150)
    replace(trained, about_json=np.array('{"release": "cohort"}')).save(path)
    assert api.start_experiment(path).key != first.key
    assert Counter(arms(path, newcomers)) == pytest.approx(dict.fromkeys(ARMS, 1000), abs=150)


def test_every_spelling_of_an_id_is_in_one_arm_and_no_id_in_none(path, sample):
    api.start_experiment(path)
    assert arms(path, sample.customers) == arms(path, [f" {name.upper()}" for name in sample.customers])
    assert arms(path, [None, "", "NULL"]) == [None] * 3


def test_the_split_survives_train_update_and_rollback_until_it_is_stopped(path, sample):
    training.train(sample.orders, path, BRIEF)
    api.start_experiment(path)
    split = arms(path, sample.customers)
    for change in (
        lambda: training.train(sample.orders, path, BRIEF, tune=False),
        lambda: api.update(path, sample.orders),
        lambda: api.rollback(path),
        lambda: api.rollback(path),
    ):
        change()
        assert arms(path, sample.customers) == split
    api.stop_experiment(path)
    training.train(sample.orders, path, BRIEF, tune=False)
    api.rollback(path)
    assert not any(arms(path, sample.customers))


def test_a_model_that_cannot_serve_the_arms_does_not_go_live(path, sample):
    experiment = api.start_experiment(path)
    with pytest.raises(InputError, match="experiment stop"):
        training.train(sample.orders, path, replace(BRIEF, preset="paper"))
    assert running(api.load_model(path)) == experiment


def test_mistakes_are_named(path, trained):
    with pytest.raises(InputError, match="No experiment is running"):
        api.stop_experiment(path)
    api.start_experiment(path)
    with pytest.raises(InputError, match="has been running since"):
        api.start_experiment(path)
    with pytest.raises(StateError, match="damaged"):
        running(trained.with_extras({EXTRA: np.array("[]")}))


def test_the_commands_start_report_and_stop(path, sample):
    def run(*words):
        return (
            CliRunner()
            .invoke(app, ["experiment", *map(str, words), "--model", str(path)], catch_exceptions=False)
            .stdout
        )

    assert "alone, best-sellers" in run("start")
    since = ["--since", (date.today() - timedelta(days=20)).isoformat()]
    assert "alone - best-sellers, orders" in run("report", sample.orders, *since)
    assert run("stop").startswith("Stopped")
    report = json.loads(run("report", sample.orders, *since, "--json"))
    assert sum(arm["customers"] for arm in report["arms"].values()) == 300
