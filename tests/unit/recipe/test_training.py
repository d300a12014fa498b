import pickle

import numpy as np
import pytest
from scipy.sparse import csr_matrix, hstack

from shared.recipe import score_features
from shared.recipe.holdout import hide_one
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import Engine, Preset, TrainOptions
from shared.recipe.training import train_alone
from shared.recipe.tuning import make_folds
from tests.hidden import rank_hidden
from tests.unit.recipe.shops import by_taste, matrix, one_core  # noqa: F401

pytestmark = pytest.mark.usefixtures("one_core")

OPTIONS = TrainOptions(factors=8, trials=3)
PURCHASES = by_taste(np.arange(400) % 4, 80, 0.25, 0.01, seed=0)


@pytest.mark.parametrize("engine", Engine)
@pytest.mark.parametrize("preset", Preset)
def test_it_finds_the_tastes(engine, preset):
    holdout = hide_one(PURCHASES, most=400, seed=0)
    model = train_alone(
        holdout.training, TrainOptions(engine=engine, preset=preset, factors=4, trials=3), seed=0
    )
    assert rank_hidden(model.customer_factors, model.item_factors, holdout).percentiles.mean() < 0.22


@pytest.mark.parametrize("preset", Preset)
def test_a_customer_without_purchases_gets_the_bestsellers(preset):
    flags = np.random.default_rng(0).random((300, 30)) < np.where(np.arange(30) < 3, 0.5, 0.05)
    flags[0], flags[:, -1] = False, False
    model = train_alone(matrix(flags), TrainOptions(preset=preset, factors=8, trials=3), seed=0)
    assert set(np.argsort(-model.item_factors @ model.customer_factors[0])[:3]) == {0, 1, 2}


def test_either_kind_of_csr_matrix_gives_the_same_model():
    old, new = (train_alone(given, OPTIONS, seed=0) for given in (csr_matrix(PURCHASES), PURCHASES))
    assert np.array_equal(old.item_factors, new.item_factors)


def test_tuning_never_judges_an_item_without_buyers():
    rare = matrix(np.random.default_rng(0).random((200, 600)) < 0.008)
    folds = make_folds(rare, seed=0)
    assert folds
    for fold in folds:
        buyers = fold.holdout.training.sum(axis=0)
        assert buyers.min() == 0
        assert buyers[fold.holdout.items].min() > 0
        assert buyers[fold.rivals].min() > 0


def test_trials_go_through_spread_and_their_settings_give_the_same_model():
    tried = []

    def parallel_map(work, parts):
        tried.extend(parts := list(parts))
        return [pickle.loads(pickle.dumps(work))(part) for part in parts]

    tuned = train_alone(PURCHASES, OPTIONS, seed=1, parallel_map=parallel_map)
    assert len(tried) == OPTIONS.trials
    settings = Settings.from_dict(tuned.settings.to_dict())
    again = train_alone(PURCHASES, OPTIONS, settings=settings, seed=1, parallel_map=parallel_map)
    assert len(tried) == OPTIONS.trials
    assert np.array_equal(again.customer_factors, tuned.customer_factors)
    assert np.array_equal(again.item_factors, tuned.item_factors)


def test_dense_orders_get_more_factors_within_the_collators_limit():
    dense = matrix(np.random.default_rng(0).random((100, 100)) < 0.4)
    widths = [
        train_alone(orders, TrainOptions(trials=1), seed=0).item_factors.shape[1]
        for orders in (PURCHASES, dense)
    ]
    assert widths == [66, 130]
    assert TrainOptions().sized_for(dense, most=125).factors == 125
    assert TrainOptions(factors=200).sized_for(dense, most=125).factors == 200  # for the collator to refuse


def test_agreement_tells_a_niche_from_a_staple_but_not_how_many_bought_it():
    tastes = np.arange(400) % 4
    staples = matrix(np.random.default_rng(1).random((400, 40)) < 0.07)
    rarities = matrix(np.eye(400, 20))
    purchases = hstack([PURCHASES, staples, rarities], format="csr")
    customers = np.eye(4, dtype=np.float32)[tastes]
    (biases, _), _ = score_features.read(purchases, customers, purchases.T @ customers, [])
    niche, staple, rare = np.split(biases.parts["agreement"], [80, 120])
    assert niche.mean() > staple.mean() + 0.3
    assert rare == pytest.approx(0, abs=1e-5)
    assert np.concatenate([niche, staple]).mean() == pytest.approx(0, abs=1e-5)
