"""The ranker on a shop with planted habits. Customer u and item i have the tastes u % 4 and i % 4."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from shared.arrays import NO_TIME
from shared.conditions import DAY
from shared.errors import InputError, StateError
from store_agent.model.building import build_model
from store_agent.model.erasing import erase_customers
from store_agent.model.file import load_model
from store_agent.orders.history import Catalog, Orders, Purchases
from store_agent.ranking.learned import LearnedScorer
from store_agent.ranking.scoring import best_sellers, scorer_of, without_browsing
from store_agent.ranking.signals.content import weigh_terms
from store_agent.ranking.signals.past import Past
from store_agent.ranking.signals.sales import item_features
from store_agent.ranking.signals.trends import read_clock
from store_agent.ranking.topn import index
from store_agent.ranking.training import add_ranker, weights_of
from store_agent.ranking.updating import update_model
from tests.unit.model import shop

CUSTOMERS, ITEMS, DAYS = 600, 160, 200
EGGS, WREATH, COFFEE, TORCH, BATTERY, UNSOLD = range(ITEMS, ITEMS + 6)
BROWSER, CRITIC = CUSTOMERS, CUSTOMERS + 1
"""One has bought nothing. The other gave one star to items of taste 0, and five to those of taste 1."""
ALL = np.ones(UNSOLD + 1, bool)
WORDS = ("garden", "kitchen", "office", "travel")


@cache
def orders():
    rng, lines = np.random.default_rng(0), []
    for customer in range(CUSTOMERS):
        for day in rng.uniform(0, DAYS, rng.integers(1, 7)):
            items = list(rng.integers(ITEMS // 4, size=2) * 4 + customer % 4)
            chances = {
                EGGS: 0.7 * (day < 120),
                WREATH: 0.4 * (day > 170),
                COFFEE: customer % 5 == 0,
                TORCH: 0.04,
            }
            items += [item for item, chance in chances.items() if rng.random() < chance]
            items += [BATTERY] if TORCH in items else []
            lines += [(customer, item, day * DAY, np.nan) for item in items]
    lines += [(CRITIC, item, 190 * DAY, 1) for item in (0, 4, 8, 12)] + [(CRITIC, 1, 150 * DAY, 5)]
    customers, items, times, ratings = np.array(lines).T
    titles = [f"{WORDS[item % 4]} thing {item}" for item in range(ITEMS)]
    titles += ["eggs", "wreath", "coffee", "torch", "battery", "office novelty"]
    ids = np.array([f"c{number:03}@example.com" for number in range(CUSTOMERS + 2)], object)
    return Orders.of(
        ids,
        np.array([shop.sku(item) for item in range(len(titles))], object),
        Purchases.of(customers, items, times, rating=ratings, referrer=np.where(items % 4 == 3, 0, -1)),
        replace(Catalog.blank(len(titles)), titles=np.array(titles, object)),
        referral_names=["blog.example.org"],
    )


def factors():
    """As if browsing had told each customer's taste, even before they bought anything."""
    items = np.eye(4)[np.arange(UNSOLD + 1) % 4] * (np.arange(UNSOLD + 1) < ITEMS)[:, None]
    return np.eye(4)[np.arange(CUSTOMERS + 2) % 4], items + 0.01 * (np.arange(UNSOLD + 1) < UNSOLD)[:, None]


@cache
def ranked(joined=False):
    sites = {"news.example.org": np.eye(4)[2]} if joined else {}
    return add_ranker(
        build_model(orders(), *factors(), sites=sites), (lambda cut: factors()) if joined else None
    )


def tastes(query, count=5):
    return {item % 4 for item in query.top(count, np.arange(len(ALL)) < ITEMS)[0].tolist()}


def items(*numbers):
    return np.array(numbers, np.int32)


def test_what_sells_now_comes_before_what_once_sold_more():
    scorer = scorer_of(ranked())
    assert (orders().lines.item == EGGS).sum() > 3 * (orders().lines.item == WREATH).sum()
    for query in (scorer.visitor(None), scorer.trending, scorer_of(best_sellers(ranked())).visitor(None)):
        shown = query.top(5, ALL)[0]
        assert WREATH in shown[:2] and EGGS not in shown
    assert scorer.newest.top(1, ALL)[0] == [WREATH]


def test_customers_baskets_referrers_and_sites_get_their_taste():
    scorer, joined = scorer_of(ranked()), ranked(joined=True)
    assert all(tastes(scorer.visitor(customer)) == {customer % 4} for customer in range(20))
    assert tastes(scorer.visitor(None, items(2, 6))) == {2}
    assert tastes(scorer.visitor(None, referrer=ranked().find_referrer("blog.example.org"))) == {3}
    assert tastes(scorer_of(joined).visitor(None, referrer=joined.find_referrer("news.example.org"))) == {2}


def test_staples_come_back_only_when_repeats_are_asked_for():
    scorer = scorer_of(ranked())
    regular = next(c for c in range(0, CUSTOMERS, 5) if len(ranked().purchases_of(c)) > 9)
    query = scorer.visitor(regular)
    assert query.top(1, ALL, repeats=True)[0] == scorer.again(regular).top(1, ALL)[0] == [COFFEE]
    assert sorted([*query.top(999, ALL)[0], *query.owned]) == list(range(len(ALL)))
    assert sorted(scorer.again(regular).top(999, ALL)[0]) == query.owned.tolist()


@pytest.mark.parametrize("customer", [None, 1])
def test_a_cart_gets_what_goes_with_it(customer):
    scorer = scorer_of(ranked())
    assert BATTERY in scorer.together(items(TORCH), customer).top(2, ALL)[0]
    assert BATTERY not in scorer.together(items(5), customer).top(2, ALL)[0]


def test_a_product_that_never_sold_is_known_by_its_title():
    scorer = scorer_of(ranked())
    assert tastes(scorer.similar(UNSOLD)) == {2}
    assert (np.argsort(-scorer.audience(UNSOLD))[:20] % 4 == 2).all()
    assert UNSOLD in scorer.visitor(2).top(50, ALL)[0]
    assert UNSOLD not in scorer.visitor(3).top(40, ALL)[0]


@pytest.mark.parametrize("feature", ["taste of buyers", "taste by ALS"])
def test_each_half_of_a_taste_finds_a_customer_s_kind_by_itself(feature):
    weights = weights_of(ranked())
    only = {name: weight for name, weight in weights.items() if not name.startswith("first")}
    scorer = scorer_of(add_ranker(ranked(), weights=only | {f"first: {feature}": 1.0}))
    best = [scorer.visitor(customer).top(1, np.arange(len(ALL)) < ITEMS)[0][0] for customer in range(100)]
    assert np.mean(np.array(best) % 4 == np.arange(100) % 4) > 0.8


def test_saturation_follows_the_share_of_customers_who_own_an_item():
    saturation = item_features(Past(ranked()), weigh_terms(ranked()))["saturation"]
    assert saturation[EGGS] > saturation[COFFEE] > saturation[0] > saturation[UNSOLD] == 0


def test_bad_ratings_pull_in_nothing_of_their_kind():
    assert tastes(scorer_of(ranked()).visitor(CRITIC)) == {1}
    assert scorer_of(ranked()).again(CRITIC).top(9, ALL)[0].tolist() == [1]
    rows, columns = factors()
    rows[CRITIC] = [0.8, 0.2, 0, 0]
    plain = build_model(orders(), rows, columns)
    unrated = replace(plain, purchase_ratings=plain.purchase_ratings * np.nan)
    assert (tastes(scorer_of(unrated).visitor(CRITIC)), tastes(scorer_of(plain).visitor(CRITIC))) == (
        {0},
        {1},
    )


def test_browsing_serves_someone_who_has_bought_nothing_and_can_be_left_out():
    joined, everyone = ranked(joined=True), np.arange(CUSTOMERS + 2)
    assert scorer_of(ranked()).visitor(BROWSER).basis == "popular"
    assert tastes(scorer_of(joined).visitor(BROWSER)) == {BROWSER % 4}
    alone, arm = (
        scorer_of(model).top_of_each(everyone, 10, ALL) for model in (ranked(), without_browsing(joined))
    )
    np.testing.assert_array_equal(alone[0], arm[0])


def test_factors_earn_their_weight_only_from_before_the_window():
    cuts, rng = [], np.random.default_rng(0)

    def noise(cut):
        cuts.append(cut)
        return rng.standard_normal((CUSTOMERS + 2, 4)), rng.standard_normal((len(ALL), 4))

    weights = weights_of(add_ranker(build_model(orders(), *factors()), noise))
    assert len(cuts) == 1 and 0.05 < (orders().lines.time >= cuts[0]).mean() < 0.15
    assert weights["joined: factors"] < weights_of(ranked(joined=True))["joined: factors"] / 3
    again = add_ranker(build_model(orders(), *factors()), noise, weights)
    assert len(cuts) == 1 and weights_of(again) == weights


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("compiled", [False, True])
def test_one_customer_all_customers_pages_and_scores_agree(monkeypatch, repeats, compiled):
    monkeypatch.setattr(index, "MIN_SCREENED_ITEMS", 0 if compiled else 10**9)
    monkeypatch.setattr(index, "MIN_SCREENED_SCORES", 0 if compiled else 10**18)
    model, allowed, customers = (
        ranked(joined=True),
        np.arange(len(ALL)) % 3 > 0,
        np.array([0, 7, BROWSER, CRITIC]),
    )
    scorer = LearnedScorer(model)
    if compiled:
        scorer.warm()
    queries = [scorer.visitor(customer) for customer in customers.tolist()]
    lists, scores, _ = scorer.top_of_each(customers, len(ALL), allowed, repeats)
    for query, row, row_scores in zip(queries, lists, scores, strict=True):
        shown = row[row >= 0]
        assert len(shown) == allowed.sum() - (0 if repeats else allowed[query.owned].sum())
        for count in (3, 999):
            assert query.top(count, allowed, repeats)[0].tolist() == shown[:count].tolist()
        assert query.scores(shown) == pytest.approx(row_scores[row >= 0], abs=1e-5)


def test_reasons_add_up_to_the_personal_part_of_a_score():
    scorer, basket = scorer_of(ranked()), items(2, 5, 6)
    query = scorer.visitor(None, basket)
    added = scorer.contributions(None, basket, 10)
    impersonal = query.vector[:5] @ ranked().ranker.item_vectors[10, :5]
    assert added.sum() + impersonal == pytest.approx(query.scores(items(10))[0], abs=1e-4)
    assert added.argmin() == 1


def test_a_searcher_is_moved_by_clicks_and_rejections():
    def gap(**given):
        scores = scorer_of(ranked()).search_scores(items(17, 18), 0, **given, recency=0.5, half_life_days=180)
        return scores[0] - scores[1]

    assert gap(rejected=items(1, 5)) < gap() < min(gap(clicked=items(1, 5)), gap(seen=items(1, 5)))


def test_the_ranker_is_saved_checked_and_erased_from(tmp_path):
    model, path = ranked(joined=True), tmp_path / "model.npz"
    erase_customers(model, ["c003@example.com"]).save(path)
    assert model.ranker.customer_vectors[3].tobytes() not in path.read_bytes()
    for repeats in (False, True):
        kept, before = scorer_of(load_model(path)).visitor(3), scorer_of(model).visitor(4)
        np.testing.assert_equal(kept.top(9, ALL, repeats), before.top(9, ALL, repeats))
    for name in ("neighbour_items", "neighbour_starts", "purchase_pulls"):
        replace(model, ranker=replace(model.ranker, **{name: getattr(model.ranker, name) - 1})).save(path)
        with pytest.raises(StateError, match="ranker"):
            load_model(path)


def test_an_update_follows_new_sales_with_the_same_weights():
    history = orders()
    rush = Purchases.of(np.arange(300), np.full(300, 7), DAYS * DAY)
    updated = update_model(ranked(), Orders.of(history.customer_ids, history.item_ids, rush))
    assert scorer_of(updated).visitor(None).top(1, ALL)[0] == [7]
    assert weights_of(updated)["first: taste"] == weights_of(ranked())["first: taste"]


def test_without_times_the_factors_rank():
    history = orders()
    untimed = Orders.of(
        history.customer_ids,
        history.item_ids,
        Purchases.of(history.lines.customer, history.lines.item),
        history.catalog,
    )
    model = add_ranker(build_model(untimed, *factors()))
    assert model.ranker is None
    assert tastes(scorer_of(model).similar(UNSOLD)) == {2}
    with pytest.raises(InputError, match="times"):
        without_browsing(model)


@pytest.mark.parametrize("seed", range(12))
def test_any_small_history_gives_full_lists(seed, tmp_path):
    rng = np.random.default_rng(seed)
    customers, size, count = rng.choice([1, 3, 300]), rng.choice([1, 2, 30]), rng.choice([3, 40, 3000])
    times = rng.choice([rng.integers(1, 10**9, count), np.arange(count) * 3600, np.arange(count) % 2 * DAY])
    times[rng.random(count) < 0.1] = NO_TIME
    lines = Purchases.of(
        rng.integers(-1, customers, count),
        rng.integers(size, size=count),
        times,
        rating=rng.integers(1, 6, count),
    )
    history = Orders.of(orders().customer_ids[:customers], orders().item_ids[: size + 1], lines)
    rows = rng.standard_normal((customers, 3)), rng.standard_normal((size + 1, 3))
    add_ranker(build_model(history, *rows), lambda cut: rows).save(tmp_path / "model.npz")
    scorer = scorer_of(load_model(tmp_path / "model.npz"))
    for query in (
        scorer.visitor(0),
        scorer.visitor(None, items(0)),
        scorer.together(items(0), 0),
        scorer.similar(0),
    ):
        assert len(query.top(99, np.ones(size + 1, bool), repeats=True)[0]) == size + 1
    assert np.isfinite(scorer.audience(0)).all()


def test_a_date_far_in_the_future_does_not_move_the_clock():
    times = np.arange(1000) * DAY // 10
    assert read_clock(np.append(times, 30_000 * DAY)).now == times[-1]
