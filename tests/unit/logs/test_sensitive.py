"""The shipped and the operator's lists, and what is kept of a sensitive row."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collator_service import Collator
from collator_service.logs.options import DenyList
from collator_service.logs.reports import CATEGORIES
from collator_service.logs.store import LogStore
from collator_service.logs.terms.deny import DENIED, Denied
from collator_service.logs.terms.hosts import host_of
from collator_service.logs.terms.queries import stemmed
from collator_service.logs.terms.stems import Stems
from shared.errors import InputError
from shared.recipe.options import Signal
from tests.unit.logs import contents

SHIPPED = Denied(DenyList())
HOSTS = {
    "health": "mayoclinic.org mydiabetescare.co.uk hiv-test.example zahnärzte.de frauenaerzte.de www.nhs.uk",
    "sex life": "de.pornhub.com any.xxx sex4you.example gay-times.example bestdating.example порно.рф",
    "religion": "stmaryschurch.org kirche-im-netz.de paroisse-lyon.fr mosque.example essexchurch.org",
    "politics": "democrats.org spd.de politique.example smith4congress.vote",
    "unions": "tradeunion.example gewerkschaft-nord.de cgil.it unison.org.uk",
    "ethnicity": "naacp.org refugeecouncil.org.uk inmigracion.example",
    "addiction": "rehab4u.example bet365.com onlinecasino.example suchthilfe.de verslavingszorg.nl",
    "debt": "nationaldebtline.org paydayloans.example schuldnerberatung.de komornik.pl",
}
QUERIES = {
    "health": [
        "signs of depression",
        "Pregnancy test",
        "cáncer de mama",
        "Schwangerschaftstest",
        "HIV",
        "hospitals",
        "infertility",
    ],
    "sex life": ["pornhub", "am i gay", "bisexual", "best dating apps"],
    "religion": ["churches near me", "horaires église", "kościół", "religious", "catholic"],
    "politics": ["labour party", "elections 2026"],
    "unions": ["join a union", "trade unions"],
    "ethnicity": ["asylum seekers", "Einbürgerung", "immigration"],
    "addiction": ["alcoholics anonymous", "quit smoking"],
    "debt": ["my debts", "bankruptcy", "payday loans"],
}
INNOCENT_HOSTS = """essex.ac.uk sussexcars.com middlesex.edu unisex-hats.com westernunion.com unionbank.com
navycreditunion.org reunion.fr googlesyndication.com archive.org selection.com weatherapi.com hydrogen.example
gelsenkirchen.de christchurch.nz churchill.com milford.example us.christianlouboutin.com updating.example
hospitality.example thespecialist.com americanceramics.com lesbijoux.fr analytics.example scunthorpe.gov.uk"""
INNOCENT_QUERIES = (
    "first aid kit, essex weather, credit union, due date, natural soap, healthy snacks, best bet, deportes"
)


def reasons(denied, signal, *texts):
    spell = {Signal.HOST: host_of, Signal.QUERY: stemmed, Signal.TOPIC: str.lower}[signal]
    return dict(zip(texts, denied.reasons(signal, [*map(spell, texts)]).tolist(), strict=True))


def categories(store, *raw_ids):
    found = store.sensitive([contents.person(store, raw) for raw in raw_ids])
    return [np.array(CATEGORIES)[row].tolist() for row in found]


@pytest.mark.parametrize("category", CATEGORIES)
def test_each_category_is_found_in_hosts_queries_and_topics(category):
    hosts, queries = HOSTS[category].split(), QUERIES[category]
    for signal, texts in ((Signal.HOST, hosts), (Signal.QUERY, queries), (Signal.TOPIC, queries)):
        assert reasons(SHIPPED, signal, *texts) == dict.fromkeys(texts, 1 << CATEGORIES.index(category))


def test_words_that_only_contain_a_stem_pass():
    found = reasons(SHIPPED, Signal.HOST, *INNOCENT_HOSTS.split())
    found |= reasons(SHIPPED, Signal.QUERY, *INNOCENT_QUERIES.split(","))
    assert [text for text, bits in found.items() if bits] == []


@given(st.lists(st.text("abc -é", max_size=8), max_size=6))
def test_texts_in_one_batch_do_not_affect_each_other(texts):
    stems = Stems([("^ab", 1), ("c$", 2), ("a_b", 4), ("be", 8)])
    assert stems.bits(texts).tolist() == [stems.bits([text])[0] for text in texts]


@given(st.from_regex(r"(xn--[a-z0-9_-]{0,12}\.){1,2}com", fullmatch=True))
def test_broken_punycode_is_only_a_name(host):
    assert SHIPPED.reasons(Signal.HOST, [host, "clinic.com"])[1] == 1


def test_a_denied_word_denies_the_hosts_that_are_named_after_it():
    denied = Denied(DenyList(terms=("MegaCorp", "red hat", "fur", "shop")))
    named = [
        "megacorp.com",
        "de.mymegacorpdeals.net",
        "redhat.com",
        "red-hat.org",
        "real-fur.com",
        "shops.com",
    ]
    others = ["furniture.com", "bishop.com", "hats.shop"]
    assert reasons(denied, Signal.HOST, *named, *others) == {h: DENIED * (h in named) for h in named + others}


def test_lists_in_the_hosts_and_ut1_formats(write, tmp_path):
    hosts = write("# A list", "127.0.0.1 localhost", "fe80::1%lo0 localhost", "0.0.0.0 www.A.com b.com # two")
    (tmp_path / "ut1").mkdir()
    write("c.com", "192.0.2.1", "bücher.de", name="ut1/domains")
    files = (("debt", tmp_path / "ut1"),)
    denied = Denied(
        DenyList(files=(hosts,), sensitive_files=files, allowed=("x.c.com", "clinic.com", "b.com"))
    )
    expected = {
        "a.com": DENIED,
        "x.b.com": DENIED,
        "c.com": 128,
        "bücher.de": 128,
        "x.c.com": 0,
        "clinic.com": 0,
    }
    assert reasons(denied, Signal.HOST, *expected) == expected


@pytest.mark.parametrize(
    ("lines", "cause"), [(["a.com", "b.com/x"], "Line 2"), (["||a.com^"], "Line 1"), (["# none"], "no host")]
)
def test_a_list_that_would_match_nothing_is_refused(write, lines, cause):
    with pytest.raises(InputError, match=cause):
        Denied(DenyList(files=(write(*lines),))).reasons(Signal.HOST, ["a.com"])


def test_a_misspelt_category_is_refused(write):
    with pytest.raises(InputError, match="health, sex life"):
        Denied(DenyList(sensitive_files=(("helth", write("a.com")),)))


def test_only_the_category_of_a_sensitive_row_is_kept_and_it_goes_like_a_row(
    store, write, tmp_path, move_to_day
):
    rows = [
        "ann,shop.com,",
        "ann,eye-clinic.com,",
        "ann,lender.com,debt help",
        "bob,church.org,",
        "cat,a.com,",
    ]
    report = store.ingest(write("user_id,host,query", *rows))
    assert (report.rows, report.skipped, report.population) == (2, {"sensitive": 3}, 2)
    assert set(contents.terms(tmp_path / "logs").values()) == {"shop.com", "a.com"}
    assert categories(store, "ann", "bob", "cat") == [["health", "debt"], ["religion"], []]

    store.link(write("user_id,email", "bob,x@example.com", "cat,x@example.com"))
    assert categories(store, "cat") == [["religion"]]
    store.forget(["cat"])
    assert len(contents.table(tmp_path / "logs", "sensitive")) == 2
    move_to_day(91)
    assert categories(store, "ann") == [[]]
    store.expire()
    assert len(contents.table(tmp_path / "logs", "sensitive")) == 0


def test_a_list_that_is_added_later_covers_stored_rows_at_once(write, tmp_path):
    collator = Collator.init(tmp_path / "state", "localhost:7443")
    collator.ingest(write("user_id,host,query", "ann,a.com,", "ann,b.com,rash", "bob,b.com,"))
    store, folder = LogStore.of(collator.state), collator.state.logs
    assert contents.browsing(store, folder, "ann") == [{"host:a.com", "host:b.com", "query:rash"}]
    with (tmp_path / "state/settings.toml").open("a") as settings:
        settings.write(f"sensitive_files.health = ['{(listed := write('b.com'))}']\n")
    for purged in (2, 0):
        assert contents.browsing(store, folder, "ann", "bob") == [{"host:a.com"}, set()]
        assert categories(store, "ann", "bob") == [["health"], ["health"]]
        assert store.names(store.vocabulary(1)) == {"host": ["a.com"], "query": [], "topic": []}
        assert Collator(tmp_path / "state").purge() == purged
    assert store.population() == 1 and b"rash" not in contents.everything(folder)
    listed.unlink()
    with pytest.raises(InputError, match="cannot be read"):
        store.vocabulary(1)
