"""Joins factors from any source with the store's own data."""

import json
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from shared.arrays import Factors, Floats
from shared.errors import InputError
from store_agent.model import ragged
from store_agent.model.checking import find_fault
from store_agent.model.contents import Model, named
from store_agent.model.words import find_kinds
from store_agent.orders.history import Orders


def build_model(
    orders: Orders,
    customer_factors: Floats,
    item_factors: Floats,
    *,
    about: Mapping[str, str | int | float] = MappingProxyType({}),
    sites: Mapping[str, Floats] = MappingProxyType({}),
) -> Model:
    """A model that ranks by factors whose rows follow `orders.customer_ids` and `orders.item_ids`.

    `sites` gives hosts a row like a customer's, for the strangers who come from there.
    """
    catalog, lines = orders.catalog, orders.lines
    category_names, item_categories = np.unique(catalog.categories.astype(object), return_inverse=True)
    title_starts, title_bytes = ragged.pack(catalog.titles)
    link_starts, link_bytes = ragged.pack(catalog.links)
    image_starts, image_bytes = ragged.pack(catalog.images)
    description_starts, description_bytes = ragged.pack(catalog.descriptions)
    item_rows = {item_id: row for row, item_id in enumerate(orders.item_ids.tolist())}
    variants = {sku: item_rows[parent] for sku, parent in catalog.variants.items() if parent in item_rows}
    guests = len(orders.customer_ids)
    line_rows = np.where(lines.customer < 0, guests, lines.customer)
    by_customer = np.argsort(line_rows, kind="stable")
    by_name = np.argsort(orders.referrals.names)
    referrals = orders.referrals.counts[by_name].sorted_indices()
    referrals.eliminate_zeros()
    model = Model(
        customer_ids=orders.customer_ids.astype(object),
        customer_keys=orders.customer_keys.astype(object),
        customer_factors=np.ascontiguousarray(customer_factors, np.float32),
        item_ids=orders.item_ids.astype(object),
        item_factors=np.ascontiguousarray(item_factors, np.float32),
        item_available=catalog.available,
        item_listed=catalog.listed,
        item_prices=catalog.prices.astype(np.float32),
        item_added=catalog.added.astype(np.int64),
        item_kinds=find_kinds(catalog.titles.tolist(), catalog.categories.tolist()),
        item_categories=item_categories.astype(np.int32),
        category_names=category_names,
        title_starts=title_starts,
        title_bytes=title_bytes,
        link_starts=link_starts,
        link_bytes=link_bytes,
        image_starts=image_starts,
        image_bytes=image_bytes,
        description_starts=description_starts,
        description_bytes=description_bytes,
        variant_ids=np.array(list(variants), object),
        variant_items=np.array(list(variants.values()), np.int32),
        purchase_starts=orders.purchases.indptr.astype(np.int64),
        purchase_items=orders.purchases.indices.astype(np.int32),
        purchase_times=orders.last_times.astype(np.int64),
        purchase_ratings=latest_ratings(orders),
        line_starts=ragged.starts_of(np.bincount(line_rows, minlength=guests + 1)),
        line_items=lines.item[by_customer],
        line_times=lines.time[by_customer],
        line_orders=lines.order[by_customer],
        referrer_names=orders.referrals.names[by_name].astype(object),
        referral_starts=referrals.indptr.astype(np.int64),
        referral_items=referrals.indices.astype(np.int32),
        referral_counts=referrals.data.astype(np.float32),
        site_names=np.array(sorted(sites), object),
        site_factors=np.array([sites[name] for name in sorted(sites)], np.float32).reshape(
            len(sites), item_factors.shape[1]
        ),
        phone_region=np.array(orders.phone_region or ""),
        about_json=np.array(json.dumps(dict(about))),
        model_name=np.array(""),
    )
    if fault := find_fault(model):
        raise InputError(f"These orders and factors do not make a model: {fault}.")
    return named(model)


def latest_ratings(orders: Orders) -> Factors:
    """Each purchase's latest rating, aligned with `orders.purchases.indices`; NaN if it has none."""
    ratings = np.full(orders.purchases.nnz, np.nan, np.float32)
    rated = orders.lines[np.isfinite(orders.lines.rating) & (orders.lines.customer >= 0)]
    if len(rated):
        places = ragged.locate(orders.purchases.indptr, orders.purchases.indices, rated.customer, rated.item)
        places, latest = np.unique(places[::-1], return_index=True)
        ratings[places] = rated.rating[::-1][latest]
    return ratings
