from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.arrays import NO_TIME
from shared.conditions import DAY
from shared.errors import InputError, LimitError
from store_agent.recommending.options import SearchOptions
from store_agent.recommending.rerank import rerank
from tests.unit.model import shop
from tests.unit.model.shop import customer, names, sku, tastes

MODEL = shop.model()
RESULTS = [sku(item) for item in range(40, 60)]


def ranked(who=None, model=MODEL, session=(), clicked=(), rejected=(), chosen=(), **options):
    settings = SearchOptions(**{"personal": 1, "promote": 0} | options)
    lists = {"session": session, "clicked": clicked, "rejected": rejected, "chosen": chosen}
    return rerank(model, RESULTS, who, options=settings, **lists)


def test_the_engines_order_stands_for_a_stranger_or_with_no_weight_on_the_profile():
    assert (ranked("stranger").basis, names(ranked("stranger"))) == ("engine", RESULTS)
    assert names(ranked(customer(3), personal=0)) == RESULTS


def test_the_profile_mixes_past_purchases_with_the_session():
    assert tastes(ranked(customer(3)).items[:5]) == [3] * 5
    assert tastes(ranked(customer(3), session=[sku(2)], recency=0.2).items[:5]) == [3] * 5
    assert tastes(ranked(customer(3), session=[sku(2)], recency=0.8).items[:5]) == [2] * 5
    assert ranked(session=[sku(2)]).basis == "session"


def test_old_purchases_fade():
    history = shop.orders()
    purchases = history.purchases.tolil()
    purchases[0] = np.isin(np.arange(shop.ITEMS), [1, 2, 5, 9, 13])
    history = replace(history, purchases=purchases.tocsr())
    times = np.where(history.purchases.indices == 2, 900 * DAY, 0)
    model = shop.model(replace(history, last_times=times))
    assert tastes(ranked(customer(0), model, half_life_days=0).items[:3]) == [1] * 3
    assert tastes(ranked(customer(0), model, half_life_days=90).items[:3]) == [2] * 3
    undated = replace(model, purchase_times=np.full_like(times, NO_TIME))
    assert ranked(customer(0), undated) == ranked(customer(0), model, half_life_days=0)


def test_feedback_carries_over_to_items_like_those_judged():
    answer = ranked(clicked=[sku(1)], rejected=[sku(2), sku(6)])
    assert tastes(answer.items[:5]) == [1] * 5
    assert tastes(ranked(rejected=[sku(2), sku(6)]).items[-3:]) == [2] * 3
    assert names(ranked(customer(0), rejected=[sku(40)], personal=0))[-1] == sku(40)


def test_earlier_choices_and_purchases_are_promoted():
    assert names(ranked(chosen=[sku(55)], promote=1))[0] == sku(55)
    owned = {sku(item) for item in MODEL.purchases_of(1)} & set(RESULTS)
    assert owned
    assert set(names(ranked(customer(1), personal=0, promote=1))[: len(owned)]) == owned


def test_diversity_spreads_the_top_over_tastes():
    assert sorted(tastes(ranked(customer(3), diversity=0.8).items[:4])) == [0, 1, 2, 3]


SKUS = st.lists(st.integers(70, 90).map(sku), max_size=12)
SHARE = st.floats(0, 1)


@given(SKUS, SKUS, SKUS, st.builds(SearchOptions, SHARE, SHARE, st.floats(0), SHARE, SHARE))
def test_no_result_is_lost_or_doubled_even_if_the_model_lacks_it(results, clicked, rejected, options):
    answer = rerank(MODEL, results, customer(1), clicked=clicked, rejected=rejected, options=options)
    assert sorted(names(answer)) == sorted(set(results))
    assert set(answer.unknown_items) == {*results, *clicked, *rejected} - {*MODEL.item_ids}
    assert sorted(names(answer), key=rejected.__contains__) == names(answer)
    assert np.isfinite([scored.score for scored in answer.items]).all()


def test_results_come_back_under_the_engines_own_ids():
    answer = rerank(MODEL, [sku(2), "SKU-0001-XL", sku(1)], customer(1))
    assert [(scored.item, scored.title) for scored in answer.items] == [
        ("SKU-0001-XL", "Thé 1"),
        (sku(1), "Thé 1"),
        (sku(2), "Thé 2"),
    ]


def test_limits_are_named():
    with pytest.raises(LimitError, match="1,000"):
        rerank(MODEL, map(str, range(1001)))
    with pytest.raises(InputError, match="diversity"):
        SearchOptions(diversity=float("nan"))
