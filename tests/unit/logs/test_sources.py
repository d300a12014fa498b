import gzip
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from collator_service.logs.ingest import encode, extract
from collator_service.logs.ingest import write as filing
from collator_service.logs.options import DenyList, LogOptions
from collator_service.logs.storage import parts
from shared.errors import InputError
from shared.recipe.options import Signal
from shared.tables.dates import DateOrder
from tests.unit.logs import contents

pytestmark = pytest.mark.usefixtures("archive")

SAMPLES = Path(__file__).parent / "samples"
ANN_AND_BOB = [{"host:shop.com", "host:google.com", "query:red shoe"}, {"host:xn--bcher-kva.de"}]


def times(store):
    return store.timelines(store.people(), store.vocabulary(1))[Signal.HOST].times.tolist()


def check_sample(store, folder, report):
    """Four of the samples hold the same five events."""
    assert (report.read, report.rows, report.people) == (5, 3, 2)
    assert report.skipped == {"not a web scheme": 1, "no person ID": 1}
    assert contents.browsing(store, folder, "ann@example.com", "bob@example.com") == ANN_AND_BOB
    assert sorted(times(store)) == [1760349026, 1760349060, 1760349180]


@pytest.mark.parametrize(
    ("name", "line"), [("panel.csv", 4), ("squid.log", 3), ("cloudflare.jsonl", 3), ("zscaler.jsonl", 3)]
)
def test_each_source_is_recognised(store, tmp_path, name, line):
    report = store.ingest(SAMPLES / name)
    check_sample(store, tmp_path / "logs", report)
    assert report.first_skipped["not a web scheme"].endswith(f"{name} line {line}")


SAVED = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "windows": lambda text: text.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "title and gaps": lambda text: ("Visits,,,,\n\n" + text.replace("mobile\n", "mobile\n,,,,\n")).encode(),
    "header": lambda text: text.replace("panelist_id", " Panelist ID").encode("utf-8-sig"),
    "mixed line ends": lambda text: text.replace("mobile\n", "mobile\r\n").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_gives_the_same(store, tmp_path, how):
    (saved := tmp_path / "saved").write_bytes(SAVED[how]((SAMPLES / "panel.csv").read_text("utf-8")))
    check_sample(store, tmp_path / "logs", store.ingest(saved))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, lambda path: pl.read_csv(path).to_arrow()])
def test_tables_in_memory(store, tmp_path, read):
    check_sample(store, tmp_path / "logs", store.ingest(read(SAMPLES / "panel.csv")))


def test_a_query_log(store, tmp_path):
    report = store.ingest(SAMPLES / "queries.tsv")
    assert (report.rows, report.skipped) == (5, {"no host, query or topic": 1})
    assert contents.browsing(store, tmp_path / "logs", "142", "217") == [
        {"query:red shoe", "query:12 inch pizza", "host:shop.com"},
        {"query:caf\u00e9 pari", "host:news.org"},
    ]
    asked = store.timelines([contents.person(store, "142")], store.vocabulary(1))[Signal.QUERY]
    assert len(asked.times) == 2  # a query that is repeated for each click was asked once


def test_a_query_log_that_a_spreadsheet_saved_again(store, write, tmp_path):
    store.ingest(write('"AnonID","Query","QueryTime"', '"142","shoes, red","2006-03-13 07:17:12"'))
    assert contents.browsing(store, tmp_path / "logs", "142") == [{"query:shoe red"}]


def test_a_query_log_without_clicks(store, write):
    assert store.ingest(write("AnonID\tQuery\tQueryTime", "1\tshoes\t2006-03-13 07:17:12")).rows == 1


def test_a_panel_of_domains_without_times(store, write):
    report = store.ingest(write("panelist_id,domain,visits", "007,a.com,3", "7,a.com,1", "7.0,b.com,1"))
    assert (report.rows, report.people, report.untimed) == (3, 2, 3)


def test_hosts_queries_and_topics_are_separate(store, write, tmp_path):
    store.ingest(write("user_id,host,query,topic", "1,a.com,,", "1,,a.com,", "1,wiki,,  Home  Garden"))
    assert contents.browsing(store, tmp_path / "logs", "1") == [
        {"host:a.com", "query:a com", "topic:home garden"}
    ]


def test_a_topic_is_the_same_however_it_is_encoded(store, write, tmp_path):
    store.ingest(write("user_id,topic", "1,Caf\u00e9", "1,cafe\u0301", "1,caf\u00e9\0"))
    assert contents.browsing(store, tmp_path / "logs", "1") == [{"topic:caf\u00e9"}]


@pytest.mark.parametrize("blank", ["", " ", "-", " -", "NULL", "\\N", "#N/A", "(not set)"])
def test_what_stands_for_an_empty_cell_is_no_term_and_hides_none(store, write, tmp_path, blank):
    rows = [f"1,{blank},a.com,{blank},{blank}", f"1,bing.com/search?q=hat,{blank},{blank},{blank}"]
    store.ingest(write("user_id,url,host,query,topic", *rows))
    assert contents.browsing(store, tmp_path / "logs", "1") == [{"host:a.com", "host:bing.com", "query:hat"}]


def test_a_query_string_is_no_search(store, write, tmp_path):
    store.ingest(write("user_id,host,query", "1,a.com,token=abc&to=ann", "1,a.com,?id=7", "1,a.com,is e=mc2"))
    assert contents.browsing(store, tmp_path / "logs", "1") == [{"host:a.com", "query:is e mc2"}]


def test_the_host_column_counts_where_the_url_names_none(store, write, tmp_path):
    rows = ["a.com,index.html", "b.com,*", "c.com,192.0.2.1:443", "d.com,https://mail.d.com/", "wiki,/home"]
    rows += ["e.com,ftp://e.com/", "clinic.org,192.0.2.2:443"]
    log = write("user_id,host,uri", *(f"1,{row}" for row in rows))
    report = store.ingest(log, deny=DenyList(("clinic.org",)))
    assert report.skipped == {"intranet name": 1, "not a web scheme": 1, "on the deny-list": 1}
    hosts = {"host:a.com", "host:b.com", "host:c.com", "host:mail.d.com"}
    assert contents.browsing(store, tmp_path / "logs", "1") == [hosts]


def test_a_date_and_a_time_in_two_columns(store, write):
    rows = ["2025-01-01,10:00:01", "2025-01-01,1:05 PM", "2025-01-01,", "2025-01-01 00:00:05,00:00:05"]
    store.ingest(write("user_id,host,Date,Time", *(f"1,a.com,{row}" for row in rows)))
    assert [time - 1735689600 for time in times(store)] == [0, 5, 36_001, 47_100]


def test_squids_users_are_as_they_would_be_typed_or_not_read_at_all(store, write):
    line = "1760349026.065 120 10.0.0.5 TCP_MISS/200 5120 GET http://a.com/{}".format
    users = [" CORP\\\\ann", " jos%c3%a9", " a+b@example.com", " Ann Lee", "a b.pdf bob"]
    report = store.ingest(write(*(line(f"{user} HIER_DIRECT/192.0.2.1 -") for user in users), line(" an")))
    assert (report.people, report.skipped) == (3, {"malformed row": 3})
    assert len(store.forget(["CORP\\ann", "jos\u00e9", "a+b@example.com"]).people) == 3


def test_options_name_other_columns(store, write):
    log = write("who,page,when", "1,a.com/x,01/02/2025")
    with pytest.raises(InputError, match=r"who, page, when.*--person-column"):
        store.ingest(log)
    named = {"person_column": "who", "url_column": "page", "time_column": "when"}
    with pytest.raises(InputError, match="--date-order"):
        store.ingest(log, LogOptions(**named))
    store.ingest(log, LogOptions(**named, date_order=DateOrder.DAY_FIRST))
    assert times(store) == [1738368000]


def test_two_columns_that_could_be_the_person_are_a_question(store, write):
    with pytest.raises(InputError, match=r"'visitor_id' or 'email'.*--person-column"):
        store.ingest(write("visitor_id,email,url", "1,ann@example.com,a.com"))


def test_every_row_is_accounted_for_across_batches(store, write, monkeypatch):
    monkeypatch.setattr(extract, "ROWS_AT_ONCE", 1000)
    rows = [f"{n % 50 + 1},site{n % 70}.example" for n in range(12_000)]
    rows[9000] = rows[9500] = "1,10.0.0.1"
    rows[11_000] = "1,a.com,one cell too many"
    report = store.ingest(write("user_id,host", *rows, name="log.csv"))
    assert (report.read, report.rows, report.people) == (12_000, 11_997, 50)
    lines = {reason: int(place.split()[-1]) for reason, place in report.first_skipped.items()}
    assert lines == {"IP address": 9002, "malformed row": 11_002}
    assert store.summary().rows["host"] == 11_997
    assert store.browsing(store.people())[Signal.HOST].nnz == 350


def test_an_empty_file_and_a_bare_header_store_nothing(store, write):
    report = store.ingest([write(), write("user_id,url")])
    assert (report.read, report.population, report.expires) == (0, 0, None)


def test_progress_is_shown(store):
    stages = []
    store.ingest(SAMPLES / "panel.csv", progress=lambda stage, done: stages.append((stage, done)))
    assert stages[0][0].startswith("Reading") and stages[-1] == ("Storing", 1.0)
    assert all(0 <= done <= 1 for _, done in stages)


def test_a_file_too_large_for_one_part_or_for_remembered_verdicts(store, tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "ROWS_AT_ONCE", 2000)
    monkeypatch.setattr(filing, "ROWS_PER_PART", 4000)
    monkeypatch.setattr(parts, "ROWS_PER_GROUP", 100)
    monkeypatch.setattr(encode, "_MAX_REMEMBERED_BYTES", 1000)
    rows = [(str(n % 40 + 1), f"site{n % 7 + n // 300}.example") for n in range(10_000)]
    store.ingest(pl.DataFrame(rows, ["user_id", "host"], orient="row"))
    for _ in ("as ingested", "as rewritten"):
        files = list((tmp_path / "logs").rglob("*.rows.parquet"))
        assert len(files) > 1
        for file in files:
            stored, terms = pl.read_parquet(file), pl.read_parquet(str(file).replace(".rows.", ".terms."))
            assert stored["person"].is_sorted() and sorted(terms["key"]) == sorted(set(stored["host"]))
        store.forget(["8"])
    expected = {f"host:{host}" for person, host in rows if person == "9"}
    assert contents.browsing(store, tmp_path / "logs", "9") == [expected]


def test_small_files_of_different_shapes_make_one_part(store, write, tmp_path):
    store.ingest([write("user_id,host", "1,a.com"), write("user_id,topic", "2,cars", "1,boats")])
    assert len(list((tmp_path / "logs").rglob("*.rows.parquet"))) == 1
    assert contents.browsing(store, tmp_path / "logs", "1", "2") == [
        {"host:a.com", "topic:boats"},
        {"topic:cars"},
    ]
