"""RFC 9497, appendix A.1.2: ristretto255-SHA512 in verifiable mode."""

import pytest

from shared.wire import hashing

SEED = bytes.fromhex("a3" * 32)
PUBLIC_KEY = "c803e2cc6b05fc15064549b5920659ca4a77b2cca6f04f6b357009335476ad4e"
INPUTS = [b"\x00", b"\x5a" * 17]
BLINDED = (
    "863f330cc1a1259ed5a5998a23acfd37fb4351a793a5b3c090b642ddc439b945"
    "90a0145ea9da29254c3a56be4fe185465ebb3bf2a1801f7124bbbadac751e654"
)
EVALUATED = (
    "aa8fa048764d5623868679402ff6108d2521884fa138cd7f9c7669a9a014267e"
    "cc5ac221950a49ceaa73c8db41b82c20372a4c8d63e5dded2db920b7eee36a2a"
)
OUTPUT_STARTS = [
    "b58cfbe118e0cb94d79b5fd6a6dafb98764dff49c14e1770b566e42402da1a7d",
    "8a9a2f3c7f085b65933594309041fc1898d42d0858e59f90814ae90571a6df60",
]


@pytest.fixture(autouse=True)
def the_rfcs_key_info(monkeypatch):
    monkeypatch.setattr(hashing, "KEY_INFO", b"test key")


def test_the_key_the_evaluation_and_the_output_are_the_rfcs():
    assert hashing.public_key(SEED).hex() == PUBLIC_KEY
    assert hashing.evaluate(SEED, bytes.fromhex(BLINDED))[hashing.PROOF_BYTES :].hex() == EVALUATED
    assert [output.hex() for output in hashing.keyed_hashes(SEED, INPUTS)] == OUTPUT_STARTS


def test_a_round_trip_gives_the_rfcs_output_whatever_the_blinds():
    (blinds, points), (_, again) = hashing.blind(INPUTS), hashing.blind(INPUTS)
    outputs = hashing.unblind(blinds, hashing.evaluate(SEED, points), bytes.fromhex(PUBLIC_KEY))
    assert [output.hex() for output in outputs] == OUTPUT_STARTS
    assert points != again


def test_a_store_cannot_answer_under_another_key_or_reorder_its_answers():
    blinds, points = hashing.blind(INPUTS)
    honest = hashing.evaluate(SEED, points)
    for answer in (
        hashing.evaluate(bytes(32), points),
        honest[:64] + honest[96:] + honest[64:96],
        honest[:96],
    ):
        with pytest.raises(ValueError, match=r"proof|number of points"):
            hashing.unblind(blinds, answer, bytes.fromhex(PUBLIC_KEY))
