import re
from urllib.parse import quote_plus, urlsplit

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collator_service.logs.options import DenyList
from collator_service.logs.reports import Skip
from collator_service.logs.terms.deny import DENIED, Denied
from collator_service.logs.terms.hosts import FRONT, host_of
from collator_service.logs.terms.keys import keys_of
from collator_service.logs.terms.queries import search_terms, stemmed
from shared.errors import InputError
from shared.recipe.options import Signal

DB = duckdb.connect()


def host(url):
    return host_of(re.match(FRONT, url)[0])


def covers(denied, signal, text):
    return bool(denied.reasons(signal, [text])[0] & DENIED)


def searches(*urls):
    query = f"SELECT {search_terms('url')} FROM unnest(?) AS urls(url)"
    return [terms for (terms,) in DB.execute(query, [list(urls)]).fetchall()]


HOSTS = {
    "shop.com": [
        "https://www.Shop.com/a/b?c=d#e",
        "shop.com/x",
        "shop.com:443",
        "shop.com:/x",
        "SHOP.COM.",
        "  HTTP://shop.com.:8080  ",
        "//shop.com/x",
        "shop.com//x",
        "shop.com:80//x",
        "https://ann:secret@shop.com/",
        "https://other.org@shop.com",
        "https://shop.com?next=https://other.org/",
        "shop.com/go?to=https://other.org/",
        "https://shop.com#@other.org",
        "https://shop.com\\@other.org/",
        "wss://shop.com/socket",
        "https://%73hop.com/",
        "https://\uff53hop\u3002com/",
    ],
    "news.bbc.co.uk": ["http://news.bbc.co.uk/"],
    "www2.shop.com": ["www2.shop.com"],
    "www.com": ["http://www.com/", "www.www.com"],
    "gov.uk": ["https://www.gov.uk/"],
    "a_b.github.io": ["https://a_b.github.io"],
    "news.co.za": ["news.co.za"],
    "1.2.3.4.nip.io": ["1.2.3.4.nip.io"],
    "xn--bcher-kva.de": [
        "https://B\u00fccher.de/",
        "xn--bcher-kva.de",
        "http://b%C3%BCcher.de",
        "bu\u0308cher.de",
    ],
    "xn--fa-hia.de": ["fa\u00df.de"],
    "xn--e1afmkfd.xn--p1ai": ["http://\u043f\u0440\u0438\u043c\u0435\u0440.\u0440\u0444/"],
    "site123.example": ["site123.example"],
    Skip.SCHEME: [
        "chrome://settings/",
        "file:///C:/notes.txt",
        "file:/home/ann",
        "about:blank",
        "mailto:ann@shop.com",
        "tel:5551234567",
        "data:text/html,x",
        "ftp://shop.com/",
        "blob:https://shop.com/1",
        "view-source:https://shop.com/",
        "android-app://com.shop.app",
        "C:\\Users\\ann",
        "error:invalid-request",
    ],
    Skip.ADDRESS: [
        "http://192.0.2.1/",
        "192.0.2.1:443",
        "http://[2001:db8::1]:80/",
        "2001:db8::1",
        "http://3221225985/",
        "http://0xc0.0x00.0x02.0x01/",
    ],
    Skip.INTRANET: [
        "http://wiki/home",
        "localhost:3000",
        "printer.local",
        "https://hr.corp/",
        "db.internal:5432",
        "router.home.arpa",
        "com",
    ],
    Skip.BAD_URL: ["http://", "http://a b.com/", "a..com", f"{'a' * 64}.com", "shop.com:80x", "ann@shop.com"],
    Skip.EMPTY: ["", "-", "NULL", "\\N", "/only/a/path"],
}


@pytest.mark.parametrize("expected", HOSTS, ids=str)
def test_urls_are_cut_to_hosts(expected):
    assert {url: host(url) for url in HOSTS[expected]} == dict.fromkeys(HOSTS[expected], expected)


@given(
    st.from_regex(
        r"https?://([a-z0-9:%]{1,8}@)?([a-vA-V0-9-]{1,9}\.){1,3}(com|de)(:[0-9]{1,4})?([/?#][ -~]{0,30})?",
        fullmatch=True,
    )
)
def test_ordinary_urls_agree_with_urlsplit(url):
    assert host(url) == urlsplit(url).hostname


@pytest.mark.fuzz
@given(st.lists(st.sampled_from([*":/?#@.[]\\% ", "http", "www", "com", "//", "1"]) | st.text(max_size=3)))
def test_any_text_gives_a_skip_or_a_plain_name_that_stays_as_it_is(pieces):
    found = host("".join(pieces))
    assert isinstance(found, Skip) or (re.fullmatch(r"[a-z0-9_.-]+", found) and host(found) == found)


def test_each_engine_gives_its_search_terms():
    urls = [
        "https://www.google.com/search?client=x&oq=re&q=red+shoes&q=second#q=third",
        "www.google.co.uk/search?q=red%20shoes",
        "HTTPS://WWW.GOOGLE.DE:443/search?q=red+shoes",
        "https://www.bing.com/images/search?pq=old&q=red+shoes",
        "https://duckduckgo.com/?t=h_&q=red+shoes",
        "https://duckduckgo.com?q=red+shoes",
        "https://www.ecosia.org/search?q=red+shoes",
        "https://search.brave.com/search?q=red+shoes",
        "https://uk.search.yahoo.com/search;_ylt=Aw?q=no&p=red+shoes",
        "https://search.yahoo.co.jp/search?p=red+shoes",
        "https://www.baidu.com/s?ie=utf-8&wd=red+shoes",
        "https://yandex.ru/search/?text=red+shoes",
        "https://m.search.naver.com/search.naver?query=red+shoes",
        "https://www.startpage.com/sp/search?query=red+shoes",
    ]
    assert dict(zip(urls, searches(*urls), strict=True)) == dict.fromkeys(urls, "red shoes")


def test_other_pages_give_none():
    assert not any(
        searches(
            "https://mail.google.com/search?q=payslip",
            "https://www.google.com/url?q=https://shop.com/private",
            "https://www.google.com/complete/search?q=re",
            "https://www.google.com/search?oq=red",
            "https://google.com.other.org/search?q=red",
            "https://notgoogle.com/search?q=red",
            "https://shop.com/search?q=red",
            "https://shop.com/?back=https://www.google.com/search?q=red",
            "https://www.baidu.com/s?wd=%D0%AC%D7%D3",  # GBK, not UTF-8
        )
    )


@pytest.mark.fuzz
@given(st.text(st.characters(exclude_categories=["Cs"]), min_size=1))
def test_any_search_survives_the_url(text):
    assert searches(f"https://www.google.com/search?q={quote_plus(text)}&x=1") == [text]


def test_queries_are_stemmed():
    assert stemmed("  Running SHOES, women's!") == stemmed("run shoe women\u2019s") == "run shoe women"
    assert stemmed("hip-hop") == stemmed("\uff28ip hop") == "hip hop"
    assert stemmed("\u0939\u093f\u0902\u0926\u0940") == "\u0939\u093f\u0902\u0926\u0940"
    assert stemmed("-") == ""


def test_a_pasted_url_is_cut_to_its_host():
    urls = ["https://ann:pw@www.shop.com/a?b=c", "(shop.com/a)", "www.shop.com", "site:shop.com/a"]
    assert {stemmed(f"red {url} hats") for url in urls} == {"red shop com hat"}
    assert stemmed("ac/dc 3.5/4 u.s./uk") == "ac dc 3 5 4 u s uk"


def test_keys_never_change():
    assert keys_of([b"abc"]).tolist() == [0xBA7816BF8F01CFEA >> 1]  # FIPS 180's own example


def test_the_deny_list_covers_subdomains_and_inflections_but_not_lookalikes():
    denied = Denied(DenyList(("https://www.Clinic.org/", "*.xxx"), ("debt relief", "\u764c")))
    hosts = ["clinic.org", "a.b.clinic.org", "any.xxx", "myclinic.org", "clinic.org.uk"]
    assert [covers(denied, Signal.HOST, name) for name in hosts] == [True, True, True, False, False]
    queries = ["best Debts-Relief now", "\u80ba\u764c\u75c7\u72b6", "debt", "relief debt"]
    assert [covers(denied, Signal.QUERY, stemmed(text)) for text in queries] == [True, True, False, False]
    assert covers(denied, Signal.TOPIC, "money.loans/debts relief")


@pytest.mark.parametrize(
    "query", ["de\u00adbt", "de\u200bbts", "www.clinic.org hours", "https://a.clinic.org/x"]
)
def test_a_search_for_a_denied_host_or_with_invisible_signs_is_denied(query):
    denied = Denied(DenyList(("clinic.org", "xxx"), ("debt",)))
    assert covers(denied, Signal.QUERY, stemmed(query))
    assert not covers(denied, Signal.QUERY, stemmed("xxx clinic"))


@pytest.mark.parametrize("deny", [DenyList(hosts=("ok.org", "clinic.org/a")), DenyList(terms=("ok", "?"))])
def test_an_entry_that_could_match_nothing_is_refused(deny):
    with pytest.raises(InputError, match="number 2"):
        Denied(deny)
