import errno
import io
import mmap
import os
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from shared.errors import InputError, StateError
from store_agent.model.building import build_model
from store_agent.model.contents import arrays_of
from store_agent.model.erasing import erase_customers
from store_agent.model.file import count_customers, load_model
from store_agent.recommending.recommend import recommend, similar_items
from store_agent.recommending.rerank import rerank
from tests.unit.model import shop

MODEL = shop.model()
ARRAYS = {"format_version": np.array(2)} | {
    name: array.astype(str) if array.dtype == object else array for name, array in arrays_of(MODEL).items()
}


@pytest.fixture
def path(tmp_path):
    MODEL.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def same(one, other):
    np.testing.assert_equal(arrays_of(one), arrays_of(other))
    np.testing.assert_equal(one.extras, other.extras)
    return True


def test_the_file_opens_with_plain_numpy_and_loads_back(path):
    with np.load(path, allow_pickle=False) as plain:
        assert plain["format_version"] == 2
        assert (plain["customer_ids"][0], plain["item_ids"][0]) == (shop.customer(0), shop.sku(0))
        assert plain["customer_factors"].dtype == plain["item_factors"].dtype == np.float32
    assert same(load_model(path), MODEL)
    assert same(load_model(path, mapped=True), MODEL)
    numbers = [name for name, array in arrays_of(MODEL).items() if array.dtype != object]
    assert not any(getattr(load_model(path), name).flags.owndata for name in numbers)
    assert load_model(str(path)).about == {"engine": "svd", "matched": 3}
    assert count_customers(path) == shop.CUSTOMERS
    assert path.stat().st_mode & 0o777 == 0o600
    assert "Shopper" not in repr(MODEL)


def test_the_stored_sample_of_version_1_still_answers():
    model = load_model(Path(__file__).with_name("version-1.npz"))
    answer = recommend(model, "shopper001@example.com", 2)
    assert answer.customer == shop.customer(1)
    assert shop.tastes(answer.items) == [1, 1]
    assert answer.items[0].title.startswith("Thé")
    assert recommend(model, referrer="spring-sale").basis == "referrer"


@pytest.mark.parametrize("read", [load_model, count_customers])
def test_a_missing_cut_or_newer_file_is_named(path, read):
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(StateError, match="damaged"):
        read(path)
    path.write_bytes(b"")
    with pytest.raises(StateError, match="damaged"):
        read(path)
    np.savez(path, format_version=3)
    with pytest.raises(StateError, match=r"version 3.*Upgrade"):
        read(path)
    with pytest.raises(StateError, match="no model file"):
        read(path.with_name("other.npz"))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("item_factors", lambda old: old * np.nan, "finite"),
        ("customer_factors", lambda old: old * 1e30, "finite"),
        ("item_factors", lambda old: old[:, 1:], "shape"),
        ("item_factors", lambda old: old.astype(">f4"), "type"),
        ("purchase_items", lambda old: old + 1, "purchases"),
        ("purchase_items", lambda old: old - 1, "purchases"),
        ("purchase_items", lambda old: old[::-1], "purchases"),
        ("purchase_starts", lambda old: old + 1, "purchases"),
        ("line_items", lambda old: old + 1, "lines"),
        ("line_starts", lambda old: old + 1, "lines"),
        ("referral_items", lambda old: old + 99, "referrals"),
        ("variant_items", lambda old: old + 99, "catalog"),
        ("customer_keys", lambda old: old[::-1], "sorted"),
        ("customer_ids", lambda old: np.strings.add(old, "\ud800"), "text"),
        ("customer_ids", lambda old: old.astype(object), "archive"),
        ("about_json", lambda old: np.array("[" * 100_000), "JSON"),
    ],
)
def test_unsound_arrays_are_refused(path, name, change, cause):
    np.savez(path, **ARRAYS | {name: change(ARRAYS[name])})
    with pytest.raises(StateError, match=cause):
        load_model(path)


def test_an_array_cannot_claim_more_memory_than_the_file_has(path):
    np.savez_compressed(path, **ARRAYS)
    with pytest.raises(StateError, match="uncompressed"):
        load_model(path)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<i8", "fortran_order": False, "shape": (2**50,)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("format_version.npy", header.getvalue())
    with pytest.raises(StateError, match="damaged"):
        load_model(path)


@pytest.mark.fuzz
@given(
    st.lists(st.tuples(st.integers(-2500, 300) | st.integers(), st.integers(0, 255)), min_size=1, max_size=4)
)
def test_changed_bytes_are_refused_or_change_nothing(path, changes):
    content = bytearray(path.read_bytes())
    for place, value in changes:
        content[place % len(content)] = value
    path.with_name("changed.npz").write_bytes(content)
    try:
        loaded = load_model(path.with_name("changed.npz"))
    except StateError:
        return
    assert same(loaded, MODEL)


@pytest.mark.fuzz
@given(st.sampled_from(sorted(ARRAYS)), st.data())
def test_a_well_formed_file_of_any_arrays_is_refused_or_works(path, name, data):
    old = ARRAYS[name]
    dtypes = st.just(old.dtype) | arrays.scalar_dtypes()
    shapes = st.just(old.shape) | arrays.array_shapes(min_dims=0, min_side=0)
    np.savez(path, **ARRAYS | {name: data.draw(arrays.arrays(dtypes, shapes))})
    try:
        model = load_model(path)
    except StateError:
        return
    item = model.item_ids.item(0)
    for answer in (
        recommend(model, shop.customer(0), basket=[item]),
        recommend(model, referrer="spring-sale"),
        similar_items(model, item),
        rerank(model, [item, "SKU-0001-XL"], shop.customer(0)),
    ):
        assert np.isfinite([scored.score for scored in answer.items]).all()


def test_factors_that_do_not_fit_the_orders_make_no_model():
    history = shop.orders()
    rows, items = shop.factors(history)
    with pytest.raises(InputError, match="shape"):
        build_model(history, rows[1:], items)


def test_one_long_title_does_not_widen_the_file(path):
    history, before = shop.orders(), path.stat().st_size
    titles = np.array(["x" * 10_000, *history.catalog.titles[1:]])
    shop.model(replace(history, catalog=replace(history.catalog, titles=titles))).save(path)
    assert path.stat().st_size < before + 11_000


def test_long_ids_and_categories_cost_only_their_own_length(path):
    history, before = shop.orders(), path.stat().st_size
    ids = np.array([*history.customer_ids[:-1], "z" * 255], object)
    categories = np.array(["é" * 1999, *(f"Aisle {n}" for n in range(1, shop.ITEMS))], object)
    catalog = replace(history.catalog, categories=categories)
    model = shop.model(replace(history, customer_ids=ids, customer_keys=ids, catalog=catalog))
    model.save(path)
    assert path.stat().st_size < before + 10_000
    assert same(load_model(path), model)
    with np.load(path, allow_pickle=False) as plain:
        assert plain["customer_ids"].tolist() == ids.tolist()
        assert plain["category_names"][plain["item_categories"]].tolist() == categories.tolist()


@pytest.mark.parametrize("cause", [errno.ENOMEM, errno.EMFILE])
def test_a_shortage_is_not_called_damage(path, monkeypatch, cause):
    def refuse(*_, **__):
        raise OSError(cause, os.strerror(cause))

    monkeypatch.setattr(mmap, "mmap", refuse)
    with pytest.raises(OSError, match=os.strerror(cause)):
        load_model(path, mapped=True)


def test_extra_arrays_are_saved_and_lose_erased_customers(path):
    extras = {"customer_marks": np.arange(shop.CUSTOMERS), "notes": np.array(["a", "b"], object)}
    erase_customers(MODEL.with_extras(extras), [shop.customer(0)]).save(path)
    loaded = load_model(path)
    np.testing.assert_equal(loaded.extras, extras | {"customer_marks": np.arange(1, shop.CUSTOMERS)})
    assert list(loaded.with_extras({"notes": None}).extras) == ["customer_marks"]
    MODEL.with_extras({"item_marks": np.arange(3)}).save(path)
    with pytest.raises(StateError, match="extra array"):
        load_model(path)


def test_an_erased_customer_leaves_no_trace_and_the_others_keep_their_answers(path):
    traces = [spelling.encode("utf-32-le") for spelling in ("Shopper005", "shopper005")]
    traces.append(MODEL.customer_factors[5].tobytes())
    assert all(trace in path.read_bytes() for trace in traces)
    erase_customers(MODEL, [" SHOPPER005@example.com", "nobody@example.com"]).save(path)
    assert not any(trace in path.read_bytes() for trace in traces)
    erased = load_model(path)
    assert len(erased.purchase_items) == len(MODEL.purchase_items) - len(MODEL.purchases_of(5))
    assert len(erased.line_items) == len(erased.purchase_items)
    assert recommend(erased, shop.customer(5)).customer is None
    assert all(recommend(erased, shop.customer(n)) == recommend(MODEL, shop.customer(n)) for n in (4, 6, 239))


def test_erasing_nobody_or_everybody_leaves_a_model(path):
    assert same(erase_customers(MODEL, []), MODEL)
    erase_customers(MODEL, MODEL.customer_ids.tolist()).save(path)
    assert len(recommend(load_model(path), basket=[shop.sku(0)]).items) == 10
