import tempfile
from pathlib import Path

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collator_service.logs.options import LinkOptions
from collator_service.logs.store import LogStore
from shared.errors import InputError
from tests.unit.logs import contents

pytestmark = pytest.mark.usefixtures("archive")

SAMPLES = Path(__file__).parent / "samples"
ANN = "ann@example.com"


@pytest.mark.parametrize("table_first", [True, False])
def test_the_table_may_come_before_or_after_the_logs(store, tmp_path, table_first):
    steps = [lambda: store.ingest(SAMPLES / "queries.tsv"), lambda: store.link(SAMPLES / "ids.csv")]
    for step in steps[:: -1 if table_first else 1]:
        step()
    aliases = ("142", ANN, "ann.work@example.org", "ann.old@example.com", "+442079460018")
    assert len({contents.person(store, raw) for raw in aliases}) == 1
    assert "query:red shoe" in contents.browsing(store, tmp_path / "logs", ANN)[0]
    assert (store.population(), store.merges(0)) == (2, [])
    assert store.count_identifiers(0, opaque=False) == 5


def test_every_row_and_value_is_accounted_for(store):
    report = store.link(SAMPLES / "ids.csv")
    assert (report.read, report.rows, report.people) == (5, 3, 2)
    assert report.skipped == {"address or phone of too many people": 1, "no person ID": 1}
    assert report.first_skipped["no person ID"].endswith("line 6")
    assert report.unused_contacts["not an e-mail address or a phone with its country"] == 1
    revision = store.revision()
    assert (store.link(SAMPLES / "ids.csv"), store.revision()) == (report, revision)
    store.link(SAMPLES / "ids.csv", LinkOptions(phone_region="GB"))
    assert contents.person(store, "+442079460019") == contents.person(store, "217")


def test_a_phone_region_does_not_turn_the_collators_own_numbers_into_phones(store, write):
    store.ingest(write("user_id,host", "2079460019,a.com"))
    store.link(write("user_id,phone", "2079460019,020 7946 0018"), LinkOptions(phone_region="GB"))
    assert store.has_rows([contents.person(store, "+442079460018")]).all()


def test_a_phone_that_a_spreadsheet_rounded_is_refused(store, write):
    with pytest.raises(InputError, match=r"^Cannot use \S*rounded.csv. An ID has lost digits"):
        store.link([SAMPLES / "ids.csv", write("user_id,phone", '1,"4,42079E+11"', name="rounded.csv")])
    assert store.count_identifiers(0, opaque=True) == 0


def test_people_who_turn_out_to_be_one_are_merged_into_the_oldest(store, write, tmp_path):
    for number, raw in enumerate(["laptop", "phone", ANN]):
        store.ingest(write("user_id,host", f"{raw},{number}.example", f"{raw},both.example"))
    assert store.link(write("user_id,email", f"phone,{ANN}")).merged == 1
    assert store.link(write("user_id,email", f"laptop,{ANN}")).merged == 1
    assert (store.merges(0), store.merges(1)) == ([(1, 3, 2), (2, 2, 1)], [(2, 2, 1)])
    assert (store.people().tolist(), store.people_of([3, 2, 1]).tolist()) == ([1], [1, 1, 1])
    assert len(contents.browsing(store, tmp_path / "logs", ANN)[0]) == 4
    assert not any(map(len, store.vocabulary(2).values()))
    assert store.forget(["phone"]).serials == [1, 2, 3]
    assert contents.terms(tmp_path / "logs") == {}


def test_an_address_that_many_give_joins_nobody_now_or_later(store, write):
    rows = [f"{n},desk@example.com,+1202555{n:04}" for n in range(1, 12)]
    report = store.link(write("user_id,email,phone", *rows))
    assert (report.people, report.unused_contacts) == (11, {"address or phone of too many people": 11})
    assert store.link(write("user_id,email", "1,desk@example.com", "2,desk@example.com")).rows == 0
    assert store.link(write("user_id,email,phone", *rows), LinkOptions(most_sharers=11)).people == 1


def test_a_chain_of_addresses_does_not_make_one_person_of_a_crowd(store, write):
    rows = [f"{n},{n}@example.com;{n + 1}@example.com" for n in range(1, 30)]
    assert store.link(write("user_id,email", *rows)).skipped == {"too many IDs for one person": 29}
    assert store.link(write("user_id,email", *rows[:15])).people == 1
    assert store.link(write("user_id,email", *rows[15:])).rows == 0


def test_a_link_to_a_forgotten_id_erases_and_blocks_the_other_ids(store, write, tmp_path):
    store.ingest(write("user_id,host", "laptop,private.example", "other,a.com"))
    laptop = contents.person(store, "laptop")
    store.forget([ANN])
    report = store.link(write("user_id,email", f"laptop,{ANN}", f"tablet,{ANN}", "other,bob@example.com"))
    assert (report.skipped, report.forgotten.people) == ({"forgotten person": 2}, [laptop])
    assert b"private" not in contents.everything(tmp_path / "logs")
    assert store.ingest(write("user_id,host", "tablet,a.com", "laptop,a.com")).rows == 0
    assert store.population() == 1


OWN, ADDRESSES = st.sampled_from("abcd"), st.sampled_from(["x@example.com", "y@example.com"])
STEPS = st.one_of(
    st.tuples(st.just("ingest"), st.lists(st.tuples(OWN | ADDRESSES, st.integers(0, 5)), min_size=1)),
    st.tuples(st.just("link"), st.lists(st.tuples(OWN, ADDRESSES), min_size=1, max_size=3)),
    st.tuples(st.just("forget"), OWN | ADDRESSES),
)


@settings(max_examples=settings.default.max_examples // 12)
@given(st.lists(STEPS, min_size=4, max_size=6))
def test_any_order_of_ingests_links_and_erasures_agrees_with_a_plain_model(steps):
    same, visits, erased = {raw: {raw} for raw in [*"abcd", "x@example.com", "y@example.com"]}, set(), set()
    with tempfile.TemporaryDirectory() as folder:
        store = LogStore.create(folder)
        for kind, values in steps:
            if kind == "forget":
                store.forget([values])
                erased.add(values)
            elif kind == "link":
                store.link(pyarrow.Table.from_pylist([{"user_id": a, "email": b} for a, b in values]))
                for own, address in values:
                    same |= dict.fromkeys(joined := same[own] | same[address], joined)
            else:
                rows = [{"user_id": raw, "host": f"{site}.example"} for raw, site in values]
                store.ingest(pyarrow.Table.from_pylist(rows))
                visits |= {(raw, f"host:{site}.example") for raw, site in values}
        expected = [
            {term for raw, term in visits if raw in ids and not ids & erased} for ids in same.values()
        ]
        assert contents.browsing(store, Path(folder), *same) == expected
        people = {frozenset(ids) for ids, terms in zip(same.values(), expected, strict=True) if terms}
        assert store.population() == len(store.people()) == len(people)


def test_stand_ins_join_nobody_on_either_side(store, write):
    rows = ["noreply@example.com,+442079460018", "noreply@example.com,+442079460019"]
    report = store.link(write("person_id,phone", *rows, "1,+19999999999", "2,+19999999999"))
    assert (report.people, report.skipped) == (
        0,
        {"no person ID": 2, "address or phone of too many people": 2},
    )
