"""Logs of proxies and network monitors, and columns that are not what their names suggest."""

import gzip
import json

import pytest

from collator_service.logs.options import LinkOptions, LogOptions
from shared.errors import InputError
from shared.recipe.options import Signal
from tests.unit.logs import contents

pytestmark = pytest.mark.usefixtures("archive")

TEN = 1741946400  # 2025-03-14 10:00 UTC
NATIVE = [
    f"{TEN}.120 43 10.0.0.5 TCP_MISS/200 39 GET http://bing.com/search?q=tent ann HIER_DIRECT/192.0.2.7 -",
    f"{TEN + 60}.1 43 10.0.0.6 TCP_TUNNEL/200 39 CONNECT www.shop.com:443 bob HIER_DIRECT/192.0.2.7 -",
]
COMBINED = [
    '10.0.0.5 - ann [14/Mar/2025:11:00:00 +0100] "GET http://bing.com/search?q=tent HTTP/1.1" 200 5 '
    '"http://other.com/" "Mozilla/5.0 (X11; Linux)" TCP_MISS:HIER_DIRECT',
    '10.0.0.6 - bob [14/Mar/2025:05:01:00 -0500] "CONNECT www.shop.com:443 HTTP/1.1" 200 5 TCP_TUNNEL:NONE',
]
FIELDS = "#Fields: date time c-ip cs(User-Agent) cs-username cs-host cs-uri-path cs-uri-query"
W3C = [
    "#Software: a proxy",
    FIELDS,
    '2025-03-14 10:00:00 10.0.0.5 "Mozilla/5.0 (X11; Linux)"  ann bing.com /search ?q=tent',
    "#Date: 2025-03-14 10:00:30",
    FIELDS,
    '2025-03-14 10:01:00 10.0.0.6 - "bob" www.shop.com /a"b - ',
]
JSON = [
    json.dumps({"event": {"time": TEN, "user": "ann", "location": "Leeds", "url": "bing.com/search?q=tent"}}),
    json.dumps({"event": {"time": TEN + 60, "user": "bob", "location": "Leeds", "url": "shop.com/"}}),
    json.dumps({"event": {"time": TEN + 90, "user": "Leeds", "location": "Leeds", "url": "office.com/"}}),
]
PREFIXES = [
    "",
    "Mar  4 10:00:00 proxy (squid-1): ",
    "<134>Mar 14 10:00:00 192.0.2.9 ",
    "2025-03-14T10:00:00.123456+01:00 proxy squid[812]: ",
    '<134>1 2025-03-14T10:00:00Z proxy squid 812 - [meta sequenceId="1"] ',
]
LOGS = {"native": NATIVE, "combined": COMBINED, "w3c": W3C, "zscaler": JSON}


def seen(store, tmp_path, *people):
    times = store.timelines(store.people(), store.vocabulary(1))[Signal.HOST].times
    return contents.browsing(store, tmp_path / "logs", *people), sorted(times - TEN)


@pytest.mark.parametrize(
    ("name", "prefix"), [*zip(LOGS, PREFIXES[1:], strict=True), *((name, "") for name in list(LOGS)[1:])]
)
def test_a_proxys_log_reads_the_same_behind_a_syslog_prefix(store, write, tmp_path, name, prefix):
    assert store.ingest(write(*(prefix + line for line in LOGS[name]))).people == 2
    assert seen(store, tmp_path, "ann", "bob") == (
        [{"host:bing.com", "query:tent"}, {"host:shop.com"}],
        [0, 60],
    )


def test_a_w3c_log_keeps_its_line_numbers_and_one_set_of_fields(store, write, tmp_path):
    (packed := tmp_path / "log.gz").write_bytes(
        gzip.compress("\r\n".join([*W3C, "2025-03-14 10:02:00 10.0.0.7 - - a.com / -"]).encode())
    )
    assert store.ingest(packed).first_skipped["no person ID"].endswith("line 7")
    assert store.ingest(write("#Fields: cs-username cs-uri", "ann tcp://a.com:443/")).rows == 1
    with pytest.raises(InputError, match="#Fields change"):
        store.ingest(write(*W3C, "#Fields: date time cs-host cs-username"))


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize("column", ["host", "server_name", "query"])
def test_in_zeeks_logs_the_client_is_the_person_and_a_lookup_is_a_host(
    store, write, tmp_path, column, as_json
):
    names = ["ts", "uid", "id.orig_h", column, "username"]
    hosts = ["www.shop.com", "printer.lan", "5.0.0.10.in-addr.arpa", "(empty)", "news.com"]
    rows = [[f"{TEN + n}.5", f"CHhAvVGS1DHFjwGM{n}", "10.0.0.5", host, "-"] for n, host in enumerate(hosts)]
    tsv = ["#separator \\x09", *map("\t".join, [["#fields", *names], ["#types", "time"], *rows]), "#close\tx"]
    lines = [json.dumps(dict(zip(names, row, strict=True))) for row in rows] if as_json else tsv
    report = store.ingest(write(*lines))
    assert (report.people, report.skipped) == (1, {"intranet name": 2, "no host, query or topic": 1})
    assert seen(store, tmp_path, "10.0.0.5") == ([{"host:shop.com", "host:news.com"}], [0, 4])


def test_naming_one_column_switches_off_no_other(store, write, tmp_path):
    log = write(
        "account,page,query,topic,timestamp,consent", f"a,shop.com,hat,Hats,{TEN},yes", f"a,b.com,,,{TEN},no"
    )
    store.ingest(log, LogOptions(person_column="account", url_column="page"))
    assert seen(store, tmp_path, "a") == ([{"host:shop.com", "query:hat", "topic:hats"}], [0])


@pytest.mark.parametrize(
    ("lines", "asked", "answer"),
    [
        ([NATIVE[1].replace(" bob ", " - ")], "--person-column client", {"person_column": "client"}),
        (
            [FIELDS, "2025-03-14 10:00:00 10.0.0.5 - - a.com / -"],
            "--person-column c-ip",
            {"person_column": "c-ip"},
        ),
        (["uid,who,host", "CHhAvVGS1DHFjwGM9,ann,a.com"], "connections", {"person_column": "who"}),
        (
            ["uid,src_ip,host", "7,10.0.0.5,a.com", "8,10.0.0.5,b.com"],
            "connections",
            {"person_column": "uid"},
        ),
        (
            ["user,query", "ann,www.shop.com", "ann,printer.lan"],
            "--host-column query",
            {"host_column": "query"},
        ),
        (["user,page,query", "ann,https://a.com/,hat"], "'page'.*--url-column", {"url_column": "page"}),
        (["user,host,Zeitpunkt", "ann,a.com,14.03.2025"], "--time-column", {"time_column": "Zeitpunkt"}),
        (["user,host,t", f"ann,a.com,{TEN}000"], "--time-column", {"time_column": "t"}),
        (["user,host,born", "ann,a.com,1994-03-14"], "--ignore", {"ignore_columns": "born"}),
        (["user,site,target", "ann,Leeds,a.com"], "intranet name.*--host-column", {"host_column": "target"}),
        (["user,host,ads_consent", "ann,a.com,1"], "--consent-column", {"consent_column": "ads_consent"}),
        (
            ["user,host,consent", "ann,a.com,CPx4"],
            "neither yes nor no.*--ignore",
            {"ignore_columns": "consent"},
        ),
    ],
)
def test_a_weak_guess_is_a_question_that_an_option_answers(store, write, lines, asked, answer):
    log = write(*lines)
    with pytest.raises(InputError, match=asked):
        store.ingest([write("user_id,host", "cat,a.com"), log])
    assert store.population() == 0
    assert store.ingest(log, LogOptions(**answer)).rows > 0


def test_an_implausible_time_is_no_time(store, write, tmp_path):
    times = [
        (TEN + 11_644_473_600) * 10**6,
        "2025-03-14 10:00:01 +0000 UTC",
        0,
        81,
        "1970-01-01",
        "2099-01-01",
    ]
    assert store.ingest(write("user_id,host,time", *(f"a,a.com,{time}" for time in times))).untimed == 4
    assert seen(store, tmp_path)[1] == [0, 1]


@pytest.mark.parametrize(
    ("column", "kept", "refused"),
    [
        (
            "Consent",
            ["Yes", " TRUE", "1", "granted", "opt-in", "Ja"],
            ["no", "0", "", "NULL", "denied", "nein"],
        ),
        ("opted_out", ["no", "False", "0", "", "NULL"], ["yes", "1", "opted out", "2025-01-01"]),
        ("opted_out_at", [""], ["2025-01-01"]),
        ("DNT", ["0", "-"], ["1"]),
    ],
)
def test_rows_without_consent_leave_nothing(store, write, tmp_path, column, kept, refused):
    rows = [f"ann,a.com,1700000000,{word}" for word in kept]
    rows += [f"bob,{host},1700000000,{word}" for word in refused for host in ("private.com", "clinic.com")]
    report = store.ingest(write(f"user_id,host,time,{column}", *rows))
    assert (report.rows, report.skipped) == (len(kept), {"no consent": 2 * len(refused)})
    assert store.count_identifiers(0, opaque=True) == 1
    assert b"private" not in contents.everything(tmp_path / "logs")


def test_a_named_consent_column_counts_besides_the_known_ones(store, write):
    log = write("user_id,host,consent,ads_consent", "1,a.com,yes,yes", "2,a.com,no,yes", "3,a.com,yes,no")
    assert store.ingest(log, LogOptions(consent_column="ads_consent")).skipped == {"no consent": 2}


def test_an_id_table_links_only_those_who_agree(store, write):
    table = write("user_id,email,agrees", "1,ann@example.com,yes", "2,bob@example.com,no")
    report = store.link(table, LinkOptions(consent_column="agrees"))
    assert (report.people, report.skipped) == (1, {"no consent": 1})
