"""The IDs given to `forget`. One that is misread leaves a person unerased."""

import io

import pytest

from shared.cli.id_lists import read_ids
from shared.errors import InputError


def piped(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    return list(read_ids(["-"]).values())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "ids", [["17"], ["josé@example.com"], ["a@example.com", "müller@example.de", "+44 20"]]
)
def test_a_list_is_read_however_it_was_saved(monkeypatch, encoding, ids):
    assert piped(monkeypatch, "\r\n\r\n".join(ids).encode(encoding)) == ids


def test_an_empty_list_and_a_files_name_are_refused(monkeypatch):
    with pytest.raises(InputError, match="no ID"):
        piped(monkeypatch, b"\n")
    with pytest.raises(InputError, match="- < FILE"):
        read_ids([__file__])
