"""Joining trained factors with the store's own data."""

import json
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from shared.arrays import Floats
from shared.errors import InputError
from store_agent.model import ragged
from store_agent.model.checking import find_fault
from store_agent.model.contents import Model
from store_agent.orders.history import Orders


def build_model(
    orders: Orders,
    customer_factors: Floats,
    item_factors: Floats,
    *,
    about: Mapping[str, str | int | float] = MappingProxyType({}),
) -> Model:
    """A model from factors whose rows follow `orders.customer_ids` and `orders.item_ids`."""
    catalog = orders.catalog
    category_names, item_categories = np.unique(catalog.categories, return_inverse=True)
    title_starts, title_bytes = ragged.pack(catalog.titles)
    link_starts, link_bytes = ragged.pack(catalog.links)
    variant_ids = np.array(list(catalog.variants), np.str_)
    parents = np.array(list(catalog.variants.values()), np.str_)
    has_parent = np.isin(parents, orders.item_ids) if len(parents) else np.zeros(0, bool)
    by_name = np.argsort(orders.referrals.names)
    referrals = orders.referrals.counts[by_name].sorted_indices()
    referrals.eliminate_zeros()
    model = Model(
        customer_ids=orders.customer_ids,
        customer_keys=orders.customer_keys,
        customer_factors=np.ascontiguousarray(customer_factors, np.float32),
        item_ids=orders.item_ids,
        item_factors=np.ascontiguousarray(item_factors, np.float32),
        item_available=catalog.available,
        item_categories=item_categories.astype(np.int32),
        category_names=category_names,
        title_starts=title_starts,
        title_bytes=title_bytes,
        link_starts=link_starts,
        link_bytes=link_bytes,
        variant_ids=variant_ids[has_parent],
        variant_items=orders.item_ids.searchsorted(parents[has_parent]).astype(np.int32),
        purchase_starts=orders.purchases.indptr.astype(np.int64),
        purchase_items=orders.purchases.indices.astype(np.int32),
        purchase_times=orders.last_times.astype(np.int64),
        referrer_names=orders.referrals.names[by_name].astype(np.str_),
        referral_starts=referrals.indptr.astype(np.int64),
        referral_items=referrals.indices.astype(np.int32),
        referral_counts=referrals.data.astype(np.float32),
        phone_region=np.array(orders.phone_region or ""),
        about_json=np.array(json.dumps(dict(about))),
    )
    if fault := find_fault(model):
        raise InputError(f"These orders and factors do not make a model: {fault}.")
    return model
