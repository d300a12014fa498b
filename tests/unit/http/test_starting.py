import socket

import pytest

from shared.errors import InputError, StateError
from store_agent.http import live
from store_agent.http.options import ServeOptions
from store_agent.http.server import serve
from tests.unit.http.running import TOKEN
from tests.unit.model import shop


class WouldListen(Exception):
    pass


@pytest.fixture
def model(tmp_path, monkeypatch):
    """No test here opens a socket."""

    def refuse(address, **_):
        raise WouldListen(address[0])

    monkeypatch.setattr(socket, "create_server", refuse)
    shop.model().save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_the_default_is_loopback(model):
    with pytest.raises(WouldListen, match=r"127\.0\.0\.1"):
        serve(model)


@pytest.mark.parametrize("listen", ["0.0.0.0:8080", "[::]:8080", "0:8080"])
def test_any_other_address_needs_a_token(model, listen):
    with pytest.raises(InputError, match="needs a token"):
        serve(model, ServeOptions(listen))
    with pytest.raises(WouldListen):
        serve(model, ServeOptions(listen), token=TOKEN)


@pytest.mark.parametrize("token", ["", "short", "long enough, but with spaces"])
def test_a_weak_token_is_refused(model, token):
    with pytest.raises(InputError, match="16 or more"):
        serve(model, token=token)


def test_a_bad_model_or_certificate_stops_the_start(model):
    with pytest.raises(InputError, match="TLS"):
        serve(model, ServeOptions(tls_certificate=model))
    model.write_text("not a model")
    with pytest.raises(StateError, match="damaged"):
        serve(model)


def test_a_load_that_failed_for_a_passing_reason_is_tried_again(model, monkeypatch):
    served = live.LiveModel(model)
    first = served.model
    first.save(model)
    with monkeypatch.context() as patch:
        patch.setattr(live, "load_model", lambda path: bytes(2**62))
        served.refresh()
    served.refresh()
    assert served.stale
    assert served.model is first
    monkeypatch.setattr(live, "RETRY_SECONDS", 0)
    served.refresh()
    assert not served.stale
    assert served.model is not first
