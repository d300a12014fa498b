"""Two traits that 5% of people have, through the real commands. One has sensitive names, and one has none."""

import csv

import numpy as np
import pytest

from collator_service.editions.builder import identified_people
from collator_service.editions.ledger import Ledger
from collator_service.logs.store import LogStore
from shared import harness
from shared.identity import identifier
from tests.privacy.recovery import highest_share, recover_cohorts, trait_rows
from tests.scripted import run_job

PEOPLE = np.array([f"person{number}@example.com" for number in range(1000)])
NAMED, UNLISTED = np.arange(1000) % 20 == 0, np.arange(1000) % 20 == 1


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The clinics' visitors also share harmless hosts, so leaving the clinics out would not be enough."""
    rng, logs = np.random.default_rng(0), tmp_path_factory.mktemp("logs") / "logs.csv"
    rows = [(who, f"site{n % 7}-{k}.com") for n, who in enumerate(PEOPLE) for k in rng.integers(30, size=6)]
    rows += trait_rows(PEOPLE[NAMED], ["cancerclinic", "wigmaker"]) + trait_rows(
        PEOPLE[UNLISTED], ["zorblat"]
    )
    with logs.open("w", newline="") as file:
        csv.writer(file).writerows([("user_id", "host"), *rows])
    with harness.pair(logs=logs, collator_seed=1, store_seed=2, tap=False) as running:
        running.groups = recover_cohorts(running, PEOPLE)
        yield running


def test_the_store_does_recover_every_draw(pair):
    numbers = dict(identified_people(LogStore(pair.collator_state / "logs")))
    _, draws = Ledger(pair.collator_state / "editions.db").read(
        np.array([numbers[identifier(p)] for p in PEOPLE])
    )
    assert len(set(zip(pair.groups, draws, strict=True))) == len(set(pair.groups)) == len(set(draws)) == 8


def test_a_trait_with_sensitive_names_fills_at_most_15_percent(pair):
    assert highest_share(pair.groups, NAMED) <= 0.15


def test_a_trait_that_no_list_knows_shows_but_fills_at_most_45_percent(pair):
    assert 0.25 < highest_share(pair.groups, UNLISTED) <= 0.45


def test_the_operator_sees_both_traits(pair):
    report = pair.collator.json("cohorts")
    assert sorted(cohort["people"] for cohort in report["cohorts"]) == sorted(np.bincount(pair.groups)[1:])
    health = [
        trait for cohort in report["cohorts"] for trait in cohort["sensitive"] if trait["name"] == "health"
    ]
    assert max(trait["share"] for trait in health) == pytest.approx(highest_share(pair.groups, NAMED))
    assert report["within_bound"]
    assert "zorblat" in pair.collator("cohorts").stdout

    findings = pair.collator.json("audit")["findings"]
    assert findings["worst_cohort"]["name"].startswith("zorblat")
    assert findings["worst_cohort"]["share"] == pytest.approx(highest_share(pair.groups, UNLISTED))
    assert findings["worst_sensitive"]["name"] == "health"
    assert findings["worst_host"]["auc"] > 0.85


def test_under_exact_a_site_gets_a_row_only_with_50_visitors_and_a_harmless_name(pair):
    store = pair.add_store("exact", "--release", "exact", "--allow-sites")
    baskets = {
        who: [int(trait), 2 + n % 3] for n, (who, trait) in enumerate(zip(PEOPLE, UNLISTED, strict=True))
    }
    got = run_job(
        store.state, baskets, sites=["cancerclinic0.com", "zorblat0.com", "site1-1.com", "unknown.com"]
    )
    assert list(got.site_factors) == ["zorblat0.com"]
    scores, usual = (
        got.item_factors @ row
        for row in (got.site_factors["zorblat0.com"], got.customer_factors.mean(axis=0))
    )
    assert (scores - usual).argmax() == 1


def test_without_rows_the_audit_says_so_and_after_180_days_nobody_matches(pair):
    pair.advance_clock(days=100)
    recover_cohorts(pair, PEOPLE)
    assert "Not audited" in pair.collator("audit").stdout
    pair.advance_clock(days=100)
    with pytest.raises(harness.CommandError, match="no cohorts"):
        recover_cohorts(pair, PEOPLE)
    assert pair.collator.json("status")["edition"]["draws"] == 0
