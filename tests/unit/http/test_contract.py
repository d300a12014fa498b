"""A real server, held to its own OpenAPI document."""

from dataclasses import replace

import numpy as np
import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from store_agent.http.openapi import document
from store_agent.ratings.fitting import fit_ratings
from tests.unit.http.running import AUTHORIZED, TOKEN, serving
from tests.unit.model import shop

OPERATIONS = [
    (path, method) for path, methods in document(needs_token=True)["paths"].items() for method in methods
]


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    path = tmp_path_factory.mktemp("contract") / "model.npz"
    model = shop.model()
    ratings = (model.purchase_items % 5).astype(np.float32)
    fit_ratings(replace(model, item_prices=np.ones(shop.ITEMS, np.float32), purchase_ratings=ratings)).save(
        path
    )
    with serving(path, token=TOKEN) as client:
        refusals = {"negative_data_rejection": {"expected-statuses": [400, 401, 413, 415, 431]}}
        # Every call gets the token, so leaving it out must not be what makes a case invalid.
        generation = {"with-security-parameters": False}
        config = schemathesis.Config.from_dict({"checks": refusals, "generation": generation})
        url = str(client.base_url.join("/openapi.json"))
        yield schemathesis.openapi.from_url(url, headers=AUTHORIZED, config=config)


def test_the_document_is_valid_openapi(schema):
    schema.validate()


@pytest.mark.fuzz
@pytest.mark.parametrize(("path", "method"), OPERATIONS)
@settings(max_examples=settings().max_examples // 12)
@given(st.data())
def test_the_server_does_what_the_document_says(schema, path, method, data):
    operation = schema[path][method]
    modes = list(GenerationMode) if operation.query or operation.body else [GenerationMode.POSITIVE]
    case = data.draw(st.one_of(operation.as_strategy(generation_mode=mode) for mode in modes))
    case.call_and_validate(headers=AUTHORIZED)


@pytest.mark.parametrize("path", ["/v1/similar", "/v1/why", "/v1/audience"])
def test_answers_about_a_known_item_fit_the_document(schema, path):
    known = {"item": shop.sku(1)} | ({"customer": shop.customer(1)} if path == "/v1/why" else {})
    assert schema[path]["get"].Case(query=known).call_and_validate(headers=AUTHORIZED).status_code == 200
