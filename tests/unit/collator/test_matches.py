"""The cache of hashes answers alike whether or not they have been indexed yet, and the cap holds."""

import itertools
import random
import shutil

import pytest

from collator_service import Collator, Terms
from collator_service.partners import matches
from collator_service.partners.cap import Cap
from collator_service.partners.matches import UNMATCHED, Matches
from collator_service.partners.registry import Registry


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


@pytest.mark.parametrize("seed", range(5))
def test_a_store_never_gets_more_distinct_ids_in_than_its_cap(tmp_path, seed):
    """Whatever it uploads, through rotations and restores, and with hashes that share a cached prefix."""
    rng, collator = random.Random(seed), Collator.init(tmp_path / "state", "127.0.0.1:7443")
    collator.invite("store", tmp_path / "invite", Terms(min_matched=1, customers=20))
    partner = Registry(collator.state).named("store")
    cache, cap, admitted = Matches(partner.folder), Cap(collator.state, partner), set()
    for _ in range(4):
        cache.use_key(rng.randbytes(32))
        hashes = [rng.randbytes(32) for _ in range(40)]
        cache.add(zip(hashes[:20], range(20), strict=True), reach=20)
        older = Matches(shutil.copytree(partner.folder, tmp_path / "older", dirs_exist_ok=True))
        for _ in range(3):
            ids = rng.choices(range(40), k=6)
            upload = b"".join(hashes[n] for n in ids)
            within = cap.admit(upload, cache.serials_of(upload))
            assert (cap.admit(upload, cache.serials_of(upload)) == within).all()
            admitted.update(itertools.compress(ids, within))
            assert len(admitted) <= cap.usage().counted <= 30
        older.keep_counts(cache)
        shutil.copy(older.path, cache.path)
    assert cap.usage().counted == 30

    cache.use_key(b"last")
    known = min(admitted)
    cache.add([(hashes[known], known)], reach=20)
    variants = b"".join(hashes[known][:16] + rng.randbytes(16) for _ in range(5))
    assert cap.admit(variants, cache.serials_of(variants)).sum() == 1
