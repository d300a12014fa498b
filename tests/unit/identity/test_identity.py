import base64
import hashlib
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.errors import InputError
from shared.identity import RULES_VERSION, check_region, identifier, is_contact, known_keys, normalize

DIGEST = hashlib.sha256(b"user@example.com").digest()

RULES = {
    1: [
        (" USER@example.com\t", None, "user@example.com"),
        ("\u00a0user@example.com\u200b", None, "user@example.com"),
        ("First.Last+Work@example.com", None, "first.last+work@example.com"),
        ("FIRST.LAST+work@gmail.com", None, "firstlast@gmail.com"),
        ("first.last@googlemail.com", None, "first.last@googlemail.com"),
        ("Zoe\u0308@example.com", None, "zoë@example.com"),
        ("A User <User@example.com>", None, "user@example.com"),
        ("mailto:user@example.com", None, "user@example.com"),
        ("1 (234) 567-8901", None, "+12345678901"),
        ("1-234-567-8901", None, "+12345678901"),
        ("+1 234.567.8901", None, "+12345678901"),
        ("'+12345678901", None, "+12345678901"),
        ("+44 (0)20 7946 0958", None, "+442079460958"),
        ("+39 06 6982 0000", None, "+390669820000"),
        ("(234) 567-8901", "US", "+12345678901"),
        ("12345678901", "us", "+12345678901"),
        ("020 7946 0958", "GB", "+442079460958"),
        ("(234) 567-8901", None, "(234) 567-8901"),
        ("8 (495) 123-45-67", None, "8 (495) 123-45-67"),
        ("12345678901", None, "12345678901"),
        ("17850", "DE", "17850"),
        ("17850.0", None, "17850"),
        ("17850,00", None, "17850"),
        ("17,850", None, "17850"),
        ("00123", None, "00123"),
        ('="00123"', None, "00123"),
        ("1e5", None, "1e5"),
        ("AbC", None, "AbC"),
        ("123E4567-E89B-12D3-A456-426614174000", None, "123e4567-e89b-12d3-a456-426614174000"),
        (DIGEST.hex().upper(), None, DIGEST.hex()),
        (base64.b64encode(DIGEST).decode(), None, DIGEST.hex()),
        *((blank, None, None) for blank in ("", " ", "NULL", "(not set)", "0", "0.0", "-", "NA", "Guest")),
        *((guest, None, None) for guest in ("00000", "Walk-in Customer", "CASH")),
        *((prefix + DIGEST.hex().upper(), None, DIGEST.hex()) for prefix in ("0x", "0X", "\\x")),
        *((f"{name}@shop.example", None, None) for name in ("NoReply", "no-reply-b2b", "orders.donotreply")),
        *((stand_in, None, None) for stand_in in ("noemail7@a.org", "deleted@site.invalid", "+10000000000")),
        *(
            (f"{name}@a.org", None, f"{name}@a.org")
            for name in ("na", "bruno.reply", "nomailer", "guesthouse")
        ),
        ("17850\0\0", None, "17850"),
        (hashlib.sha256(b"").hexdigest(), None, None),
    ]
}


@pytest.mark.parametrize(("raw", "region", "key"), RULES[RULES_VERSION])
def test_the_rules_of_this_version(raw, region, key):
    assert normalize(raw, region) == key


@pytest.mark.parametrize("raw", ["1.23457E+15", "1,23457E+15", "1e+16", "12345678901234568.0"])
def test_lost_digits_are_refused_without_the_id(raw):
    with pytest.raises(InputError, match="lost digits") as caught:
        normalize(raw.replace("23457", "98765"))
    assert "98765" not in str(caught.value)


def test_keys_that_were_stored_under_earlier_rules_stay_within_reach():
    assert known_keys(f" 0x{DIGEST.hex().upper()}") == [DIGEST.hex(), f"0x{DIGEST.hex().upper()}"]
    assert known_keys("NoReply@a.org") == ["noreply@a.org"]
    assert (known_keys("A@a.org"), known_keys("NULL")) == (["a@a.org"], [])


def test_a_hashed_contact_matches_the_plain_one():
    assert identifier("user@example.com") == identifier(DIGEST.hex()) == DIGEST
    assert identifier("+12345678901") == hashlib.sha256(b"+12345678901").digest()


def test_an_opaque_id_matches_no_hash_of_its_text():
    assert identifier("17850") != hashlib.sha256(b"17850").digest()
    assert identifier("17850") == hashlib.sha256(b"\xffsidelight opaque id\xff17850").digest()


def test_only_contacts_mean_the_same_to_everyone():
    assert all(map(is_contact, ["user@example.com", "+12345678901", DIGEST.hex()]))
    assert not any(map(is_contact, ["17850", "12345678901", "user.example.com", "user@localhost", "+1"]))


def test_an_unknown_region_is_named():
    with pytest.raises(InputError, match="--phone-region"):
        check_region("UK")


def test_addresses_need_no_library():
    code = "import sys, shared.identity as i; i.normalize('a@b.c'); print('phonenumbers' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


PIECES = [
    "@gmail.com",
    "@x.org",
    "@",
    "+",
    "44",
    "1",
    "0",
    "234",
    "5678901",
    ".",
    ".0",
    ",",
    "'",
    '="',
    '"',
    "<",
    ">",
]
IDS = st.text() | st.lists(
    st.sampled_from([*PIECES, "mailto:", " ", "(", ")", "A", "E+", "İ", "\u0308"])
).map("".join)


@pytest.mark.fuzz
@given(IDS, st.sampled_from([None, "US", "DE"]))
def test_a_key_is_its_own_normal_form(raw, region):
    try:
        key = normalize(raw, region)
    except InputError:
        return
    assert key is None or (normalize(key, region) == key and len(identifier(key)) == 32)
