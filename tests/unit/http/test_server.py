import io
import json
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import httpx
import numpy as np
import pyarrow.parquet as pq
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from shared.identity import identifier, normalize
from store_agent.http.app import create_app
from store_agent.http.options import MAX_BODY_BYTES, MAX_HEAD_BYTES
from store_agent.model.erasing import erase_customers
from store_agent.partnership.state import AgentState
from store_agent.recommending.audiences import audience
from store_agent.recommending.options import Filters, SearchOptions
from store_agent.recommending.recommend import (
    bought_together,
    buy_again,
    new_items,
    recommend,
    similar_items,
    trending,
)
from store_agent.recommending.rerank import rerank
from store_agent.recommending.search import search
from store_agent.recommending.why import explain
from tests.unit.http.running import AUTHORIZED, TOKEN, eventually, serving
from tests.unit.model import shop
from tests.unit.model.shop import customer, sku

MODEL = shop.model()
ASK = "/v1/recommendations"

IMPATIENT = """
import store_agent.http.options as options, store_agent.recommending.why as why
from store_agent.cli import main

def fail(model, customer, item) -> why.Explanation:
    raise KeyError(customer)

options.MAX_REQUEST_SECONDS, why.explain = 0.5, fail
main()
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "model.npz"
    MODEL.save(path)
    return path


@pytest.fixture(scope="module")
def client(path):
    with serving(path) as client:
        yield client


def exchange(client, sent):
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=90) as connection:
        connection.sendall(sent)
        return connection.recv(4096)


@pytest.mark.parametrize(
    ("route", "given", "expected"),
    [
        (ASK, {"customer": customer(1).upper(), "n": 3}, recommend(MODEL, customer(1), 3)),
        (ASK, {"customer": "stranger", "offset": 4}, recommend(MODEL, offset=4)),
        (ASK, {"basket": [sku(1), sku(5)]}, recommend(MODEL, basket=[sku(1), sku(5)])),
        (ASK, {"referrer": "spring-sale"}, recommend(MODEL, referrer="spring-sale")),
        (
            ASK,
            {"allow": [sku(1), sku(2), sku(3)], "deny": [sku(1)], "deny_category": ["Aisle 2"]},
            recommend(MODEL, filters=Filters(allow=(sku(3),))),
        ),
        ("/v1/similar", {"item": sku(1)}, similar_items(MODEL, sku(1))),
        (
            "/v1/together",
            {"items": [sku(1), sku(5)], "customer": customer(2), "pin": [sku(3)], "boost": [sku(9)]},
            bought_together(
                MODEL, [sku(1), sku(5)], customer=customer(2), filters=Filters(pin=[sku(3)], boost=[sku(9)])
            ),
        ),
        ("/v1/again", {"customer": customer(1)}, buy_again(MODEL, customer(1))),
        ("/v1/trending", {"category": ["Aisle 1"]}, trending(MODEL, filters=Filters(categories=["Aisle 1"]))),
        (
            "/v1/search",
            {"query": "aisle 1", "customer": customer(1)},
            search(MODEL, "aisle 1", customer=customer(1)),
        ),
        ("/v1/new", {"n": 3}, new_items(MODEL, 3)),
        ("/v1/why", {"item": sku(1), "customer": customer(1)}, explain(MODEL, customer(1), sku(1))),
        (
            "/v1/rerank",
            {"results": [sku(0), sku(1), "new"], "clicked": [sku(5)], "personal": 0.9},
            rerank(MODEL, [sku(0), sku(1), "new"], clicked=[sku(5)], options=SearchOptions(personal=0.9)),
        ),
    ],
)
def test_get_and_post_give_the_python_answer(client, route, given, expected):
    assert client.get(route, params=given).json() == client.post(route, json=given).json() == asdict(expected)


@pytest.mark.parametrize(
    ("url", "body", "status", "cause"),
    [
        (f"{ASK}?n=0", None, 400, "n: "),
        (f"{ASK}?n=1001", None, 400, "1000"),
        (f"{ASK}?n=1&n=2", None, 400, "only once"),
        (f"{ASK}?denny=1", None, 400, "No such parameter"),
        (f"{ASK}?customer=%ff", None, 400, "UTF-8"),
        (f"{ASK}?customer=1.23457E%2B15", None, 422, "lost digits"),
        ("/v1/similar", None, 400, "item: Field required"),
        ("/v1/similar?item=gone", None, 404, "does not have this item"),
        (f"{ASK}?max_price=5", None, 422, "no prices"),
        ("/v1/ratings?items=A", None, 422, "no ratings"),
        ("/v2", None, 404, "Not Found"),
        (ASK, b"{", 400, "Invalid JSON"),
        (ASK, b"[" * 100_000, 400, "Invalid JSON"),
        (ASK, b'{"deny": "SKU-0001"}', 400, "deny: "),
        (f"{ASK}?deny=SKU-0001", b"{}", 400, "in the body"),
        (ASK, b" " * (MAX_BODY_BYTES + 1), 413, "4,194,304"),
        (ASK, iter([b" " * MAX_BODY_BYTES, b"{}"]), 413, "4,194,304"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str | bytes | int) else "",
)
def test_bad_input_gets_a_4xx_with_the_cause(client, url, body, status, cause):
    method = "GET" if body is None else "POST"
    response = client.request(method, url, content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_a_route_takes_only_its_own_methods(client):
    assert client.head("/health").status_code == client.head(ASK).status_code == 200
    refused = client.get("/v1/forget")
    assert (refused.status_code, refused.headers["allow"]) == (405, "POST")
    assert client.delete(ASK).json() == {"error": "Method Not Allowed"}


def test_the_application_can_be_mounted_in_another(tmp_path):
    MODEL.save(tmp_path / "model.npz")
    site = Starlette(routes=[Mount("/lists", create_app(tmp_path / "model.npz"))])
    with TestClient(site, "http://localhost") as browser:
        assert browser.get(f"/lists{ASK}").json() == asdict(recommend(MODEL))


def test_headers_have_a_limit(client):
    start = b"GET /health HTTP/1.1\r\nHost: localhost\r\nX: "
    assert b" 200 " in exchange(client, start.ljust(MAX_HEAD_BYTES - 4, b"x") + b"\r\n\r\n")
    assert b" 431 " in exchange(client, start.ljust(MAX_HEAD_BYTES + 1, b"x"))


def test_without_a_token_a_web_page_cannot_read_answers_and_nobody_can_export(client):
    for host in ("localhost:80", "LOCALHOST", "[::1]:80", "127.0.0.1"):
        assert client.get(ASK, headers={"Host": host}).status_code == 200
    for host in ("shop.example", "127.0.0.1.shop.example", "localhost:80@shop.example", ""):
        assert client.get(ASK, headers={"Host": host}).status_code == 403
    assert client.post(ASK, content="{}", headers={"Content-Type": "text/plain"}).status_code == 415
    assert client.get("/v1/exports/recommendations").status_code == 403
    assert client.get("/v1/audience", params={"item": sku(1)}).status_code == 403
    assert client.post("/v1/forget", json={"customers": [customer(1)]}).status_code == 403


def test_without_a_token_nothing_is_answered_through_a_proxy(client):
    for header in (
        "Forwarded",
        "X-Forwarded-For",
        "X-Forwarded-Proto",
        "X-Real-IP",
        "CF-Connecting-IP",
        "Via",
    ):
        response = client.get(ASK, headers={header: "127.0.0.1"})
        assert response.status_code == 403
        assert "proxy" in response.json()["error"]
        assert client.get("/health", headers={header: "127.0.0.1"}).status_code == 200
    assert b" 403 " in exchange(client, f"GET {ASK} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n".encode())


def test_a_token_guards_every_route_but_health_and_opens_exports_and_erasure(tmp_path):
    MODEL.save(tmp_path / "model.npz")
    (tmp_path / "token").write_text(f"{TOKEN}\r\n", "utf-8-sig")
    state = AgentState.open_or_create(tmp_path / "state")
    with serving(tmp_path / "model.npz", "--token-file", tmp_path / "token", "--state", state.root) as client:
        routes = client.get("/openapi.json", headers=AUTHORIZED).json()["paths"] | {"/openapi.json": ["get"]}
        for wrong in (b"", b"Bearer", f"Bearer {TOKEN}x".encode(), f"Basic {TOKEN}".encode(), b"Bearer \xff"):
            for route, methods in routes.items():
                for method in methods:
                    response = client.request(method, route, headers={"Authorization": wrong})
                    assert response.status_code == (200 if route == "/health" else 401)
        client.headers = AUTHORIZED | {"Host": "shop.example", "X-Forwarded-For": "192.0.2.1"}
        assert len(client.get("/v1/exports/recommendations?n=2").text.splitlines()) == 1 + 2 * shop.CUSTOMERS
        assert len(pq.read_table(io.BytesIO(client.get("/v1/exports/factors").content))) == shop.ITEMS
        assert client.get("/v1/audience", params={"item": sku(1)}).json() == asdict(audience(MODEL, sku(1)))
        mail = client.post("/v1/exports/recommendations", json={"customers": [customer(1)], "wide": True})
        assert len(mail.text.splitlines()) == 2

        assert client.post("/v1/forget", json={"customers": [customer(1), "other"]}).json() == {"erased": 1}
        assert client.get(ASK, params={"customer": customer(1)}).json()["customer"] is None
        assert customer(1) not in client.get("/v1/exports/recommendations").text

        # Yesterday's file comes back, and only the state remembers the erasure.
        shutil.rmtree(tmp_path / "model.npz.history")
        replace(MODEL, model_name=np.array("old")).save(tmp_path / "model.npz")
        eventually(lambda: client.get(ASK).json()["model"] == "old")
        assert client.get(ASK, params={"customer": customer(1)}).json()["customer"] is None
        assert customer(1) not in client.get("/v1/exports/recommendations").text

        replace(MODEL, item_available=np.zeros(shop.ITEMS, bool)).save(tmp_path / "model.npz")
        eventually(lambda: client.get("/health").status_code == 503)
        assert client.get("/health").json() == {"status": "empty"}
    assert identifier(normalize(customer(1))) in state.erased()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")
def test_it_serves_https(tmp_path):
    MODEL.save(tmp_path / "model.npz")
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run(
        [*make.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True
    )
    flags = "--tls-certificate", tmp_path / "cert", "--tls-key", tmp_path / "key"
    trust = ssl.create_default_context(cafile=tmp_path / "cert")
    with serving(tmp_path / "model.npz", *flags, scheme="https", verify=trust) as client:
        assert client.get(ASK).json() == asdict(recommend(MODEL))


def test_slow_fast_and_failing_requests_are_contained_and_no_id_is_recorded(tmp_path):
    MODEL.save(tmp_path / "model.npz")
    command = [sys.executable, "-c", IMPATIENT]
    with serving(tmp_path / "model.npz", "--rate-limit", "20", command=command) as client:
        assert exchange(client, b"GET /health HTTP/1.1\r\n") == b""
        post = f"POST {ASK} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        assert b" 408 " in exchange(client, f"{post}Content-Length: 9\r\n\r\n{{".encode())
        assert client.get("/v1/why", params={"customer": customer(1), "item": sku(1)}).status_code == 500
        client.get(f"/{customer(1)}")
        eventually(lambda: client.get(ASK, params={"customer": customer(1)}).status_code == 429)
        eventually(lambda: client.get(ASK).status_code == 200)
        scrapes = []
        eventually(lambda: scrapes.append(client.get("/metrics")) or scrapes[-1].is_success)
    metrics, log = scrapes[-1].text, (tmp_path / "server.log").read_text()
    assert 'sidelight_http_requests_total{route="/v1/why",status="500"} 1.0' in metrics
    assert "KeyError" in log
    assert "shopper" not in (metrics + log).lower()


def test_models_change_under_load_and_no_request_is_dropped(tmp_path):
    path, done = tmp_path / "model.npz", threading.Event()
    doubled = replace(MODEL, item_factors=MODEL.item_factors * 2)
    erased = erase_customers(doubled, [customer(1)])
    first, second, third = (asdict(recommend(model, customer(1))) for model in (MODEL, doubled, erased))
    MODEL.save(path)
    with serving(path) as client, ThreadPoolExecutor() as pool:

        def ask(through=client):
            return through.get(ASK, params={"customer": customer(1)}).raise_for_status().json()

        def keep_asking():
            with httpx.Client(base_url=client.base_url, timeout=90, trust_env=False) as own:
                return {json.dumps(ask(own)) for _ in iter(done.is_set, True)}

        callers = [pool.submit(keep_asking) for _ in range(3)]
        try:
            doubled.save(path)
            eventually(lambda: ask() == second)
            path.write_bytes(path.read_bytes()[:2000])
            eventually(lambda: client.get("/health").json() == {"status": "stale"})
            assert ask() == second
            assert "sidelight_model_stale 1.0" in client.get("/metrics").text
            erased.save(path)
            eventually(lambda: ask() == third)
            assert client.get("/health").json() == {"status": "ok"}
        finally:
            done.set()
        seen = set().union(*(caller.result() for caller in callers))
    assert third["customer"] is None
    assert {json.dumps(second)} <= seen <= set(map(json.dumps, (first, second, third)))
