import numpy as np
import pytest
from scipy.sparse import csr_array, hstack
from scipy.stats import mannwhitneyu

from collator_service.audit import attacks
from collator_service.audit.attacks import Exposure, attack
from shared.factorization import factorize
from tests.unit.factorization.oracle import random_matrix

CUSTOMERS, ITEMS = 700, 80
ROWS = np.random.default_rng(0).permutation(CUSTOMERS)[:600]
PURCHASES = random_matrix(CUSTOMERS, ITEMS, 0.05)
BROWSING = random_matrix(len(ROWS), 60, 0.2, seed=1)


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 32)).astype(np.float32)


def test_factors_that_ignore_browsing_score_chance():
    found = attack(noise(CUSTOMERS), noise(ITEMS), PURCHASES, ROWS, BROWSING, seed=0)
    assert found.linked < 0.015
    assert found.host_auc == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("scale", [1, 1e-6])
def test_a_sketch_of_browsing_planted_in_customer_rows_is_caught(scale):
    customers = noise(CUSTOMERS)
    customers[ROWS] = BROWSING @ noise(60, seed=2)
    found = attack(customers * scale, noise(ITEMS), PURCHASES, ROWS, BROWSING, seed=0)
    assert found.linked > 0.15
    assert found.host_auc > 0.75


def test_a_leak_through_items_with_one_buyer_is_caught_without_customer_rows():
    items = noise(CUSTOMERS)
    items[ROWS] = BROWSING @ noise(60, seed=2)
    own_item = csr_array(np.eye(CUSTOMERS, dtype=np.float32))
    assert attack(0 * noise(CUSTOMERS), items, own_item, ROWS, BROWSING, seed=0).linked > 0.15


def test_the_papers_expansion_leaks_and_purchases_alone_do_not():
    rows, browsing = np.arange(CUSTOMERS), random_matrix(CUSTOMERS, 60, 0.2, seed=1)
    found = []
    for matrix in PURCHASES, hstack([PURCHASES, browsing], format="csr"):
        customers, columns = factorize(matrix, factors=32, alpha=5, regularization=10, iterations=8)
        found.append(attack(customers, columns[:ITEMS], PURCHASES, rows, browsing, seed=0).linked)
    assert found[0] < 0.015 < 0.08 < found[1]


def test_customers_who_look_alike_are_not_counted_as_linked():
    same = np.ones((CUSTOMERS, 4), np.float32)
    found = attack(same, same[:ITEMS], csr_array((CUSTOMERS, ITEMS)), ROWS, BROWSING, seed=0)
    assert found == Exposure(linked=1 / 480, host_auc=0.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("people", [0, 1, 4, 5, 12])
@pytest.mark.parametrize("hosts", [0, 1, 60])
def test_tiny_inputs_give_rates_or_no_result_at_all(people, hosts):
    browsing = BROWSING[:people, :hosts]
    found = attack(noise(CUSTOMERS), noise(ITEMS), PURCHASES, ROWS[:people], browsing, seed=0)
    if np.count_nonzero(browsing.sum(axis=1)) < 5:
        assert found is None
    else:
        assert 0 <= found.linked <= 0.5
        assert 0 <= found.host_auc <= 1


def test_one_leaked_host_is_named_though_the_mean_hides_it():
    customers = noise(CUSTOMERS)
    customers[ROWS, 0] = BROWSING[:, [17]].toarray().ravel()
    found = attack(customers, noise(ITEMS), PURCHASES, ROWS, BROWSING, seed=0)
    assert found.host_auc < 0.55
    assert found.worst_host == (17, pytest.approx(1, abs=0.02))


def test_the_seed_fixes_the_result_and_the_input_is_left_alone():
    browsing = BROWSING.astype(np.float64)
    results = [attack(noise(CUSTOMERS), noise(ITEMS), PURCHASES, ROWS, browsing, seed) for seed in (1, 1, 2)]
    assert results[0] == results[1] != results[2]
    assert (browsing != BROWSING).nnz == 0


def test_a_person_keeps_half_of_their_hosts():
    halves = BROWSING.copy()
    halves.data *= attacks._random_half(halves, np.random.default_rng(0))
    assert np.array_equal(halves.sum(axis=1), np.ceil(BROWSING.sum(axis=1) / 2))


def test_auc_is_the_mann_whitney_statistic():
    visitors, others = np.random.default_rng(0).integers(5, size=(2, 40))
    assert attacks._auc(visitors, others) == pytest.approx(mannwhitneyu(visitors, others).statistic / 40**2)
