"""The cache of hashes answers alike whether or not they have been indexed yet."""

import random

import pytest

from collator_service.partners import matches
from collator_service.partners.matches import UNMATCHED, Matches


@pytest.mark.parametrize("seed", range(3))
def test_the_cache_behaves_as_a_dictionary(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(matches, "_MAX_ARRIVALS", 12)
    rng, cache, expected = random.Random(seed), Matches(tmp_path), {}
    hashes = [rng.randbytes(32) for _ in range(40)]
    cache.create()
    for step in range(40):
        serials = rng.sample(range(len(hashes)), 5)
        action = rng.choices(["add", "forget", "rotate", "look"], [8, 3, 1, 3])[0]
        if action == "add":
            cache.add(((hashes[serial], serial) for serial in serials), reach=step)
            expected |= {hashes[serial]: serial for serial in serials}
        elif action == "forget":
            cache.forget(serials)
            expected = {hash: serial for hash, serial in expected.items() if serial not in serials}
            assert not any(hashes[serial][:16] in cache.path.read_bytes() for serial in serials)
        elif action == "rotate":
            cache.use_key(rng.randbytes(32))
            expected = {}
        else:
            found = cache.serials_of(b"".join(hashes))
            assert found.tolist() == [expected.get(hash, UNMATCHED) for hash in hashes]
