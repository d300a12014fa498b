"""Takes new orders and a new catalog into a model, without training its factors again."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shared.arrays import NO_TIME, Integers, Texts
from store_agent.model import ragged
from store_agent.model.building import build_model
from store_agent.model.contents import Model
from store_agent.orders.groups import group
from store_agent.orders.history import Catalog, Orders, Purchases
from store_agent.ranking.scoring import scorer_of
from store_agent.ranking.signals.content import weigh_terms
from store_agent.ranking.training import add_ranker, fill_unsold, weights_of


def update_model(
    model: Model, orders: Orders | None = None, catalog: tuple[Texts, Catalog] | None = None
) -> Model:
    """A model that also knows these orders, and whose stock is that of `catalog`, from `read_catalog`.

    A line that the model already has counts once. The ranker keeps its weights and reads all sales anew.
    Factors and referrers stay as they were trained.
    """
    if orders is None:
        orders = Orders.of(np.zeros(0, object), np.zeros(0, object), Purchases.of([], []))
    if catalog is None and orders.catalog.given:
        catalog = orders.item_ids, orders.catalog
    variants = _catalog_of(model).variants | (catalog[1].variants if catalog else {})
    ordered = [variants.get(item_id, item_id) for item_id in orders.item_ids.tolist()]
    item_ids, (old_items, new_items, listed_items) = _merge(
        model.item_ids.tolist(), ordered, catalog[0].tolist() if catalog else []
    )
    keys, (old_customers, new_customers) = _merge(model.customer_keys.tolist(), orders.customer_keys.tolist())
    customer_ids = _spread(model.customer_ids, old_customers, len(keys))
    customer_ids[new_customers] = orders.customer_ids

    old, new = (
        _renumber(_lines_of(model), old_customers, old_items),
        _renumber(orders.lines, new_customers, new_items),
    )
    products = Catalog.blank(len(item_ids))
    products = _overlay(products, orders.catalog, new_items)
    products = _overlay(products, _catalog_of(model), old_items)
    # Where a catalog has been given, an item that only the new orders have must wait to be listed.
    available = np.full(len(item_ids), not (catalog or model.item_listed.any()))
    listed = np.zeros(len(item_ids), bool)
    if catalog:
        products = _overlay(products, catalog[1], listed_items)
        available[listed_items], listed[listed_items] = catalog[1].available, catalog[1].listed
    else:
        available[old_items], listed[old_items] = model.item_available, model.item_listed
    lines = _join(old, new)
    if model.item_listed.any():  # so a product that the last catalog lacked is new
        arrived = np.setdiff1d(np.flatnonzero(products.added == NO_TIME), old_items)
        products.added[np.setdiff1d(arrived, new_items)] = lines.time.max(initial=NO_TIME)
    priced = listed & np.isfinite(products.prices)
    merged = Orders.of(
        customer_ids,
        item_ids,
        lines,
        replace(products, available=available, listed=listed, priced=priced, variants=variants),
        keys,
    )
    prices = np.where(np.isnan(merged.catalog.prices), products.prices, merged.catalog.prices)
    merged = replace(
        merged, catalog=replace(merged.catalog, prices=prices), phone_region=model.phone_region.item()
    )

    customer_factors = _spread(model.customer_factors, old_customers, len(keys))
    item_factors = _spread(model.item_factors, old_items, len(item_ids))
    sides = {"customer": (old_customers, len(keys)), "item": (old_items, len(item_ids))}
    updated = replace(
        build_model(merged, customer_factors, item_factors, about=model.about),
        referrer_names=model.referrer_names,
        referral_starts=model.referral_starts,
        referral_items=old_items[model.referral_items],
        referral_counts=model.referral_counts,
        site_names=model.site_names,
        site_factors=model.site_factors,
        extras={
            name: _spread(rows, *side) if (side := sides.get(name.partition("_")[0])) else rows
            for name, rows in model.extras.items()
        },
    )
    if weights := weights_of(model):
        return add_ranker(updated, weights=weights)
    updated = fill_unsold(updated, weigh_terms(updated))
    folding = replace(scorer_of(model).folding, item_factors=updated.item_factors)
    for newcomer in np.setdiff1d(new_customers, old_customers).tolist():
        updated.customer_factors[newcomer] = folding.row(updated.purchases_of(newcomer))
    return updated


def _merge(*lists: list[str]) -> tuple[Texts, list[Integers]]:
    """The sorted union of lists of IDs, and the rows in it of each list."""
    merged = sorted({name for names in lists for name in names})
    rows = {name: row for row, name in enumerate(merged)}
    return np.array(merged, object), [np.array([rows[name] for name in names], np.int32) for names in lists]


def _spread(values: NDArray[Any], rows: Integers, size: int) -> NDArray[Any]:
    """`values` at these rows of a longer array of blanks."""
    spread = np.full((size, *values.shape[1:]), "" if values.dtype == object else 0, values.dtype)
    spread[rows] = values
    return spread


def _catalog_of(model: Model) -> Catalog:
    titles, links, images, descriptions = (
        np.array(list(texts), object)
        for texts in (model.titles, model.links, model.images, model.descriptions)
    )
    return Catalog(
        titles,
        links,
        model.category_names[model.item_categories],
        model.item_available,
        dict(zip(model.variant_ids.tolist(), model.item_ids[model.variant_items].tolist(), strict=True)),
        images=images,
        descriptions=descriptions,
        prices=model.item_prices,
        added=model.item_added,
    )


def _overlay(base: Catalog, newer: Catalog, rows: Integers) -> Catalog:
    """`base` with whatever `newer` knows of these items. So a list of stock alone erases no title."""
    known = {
        name: getattr(newer, name) != ""
        for name in ("titles", "links", "categories", "images", "descriptions")
    }
    known |= {"prices": np.isfinite(newer.prices), "added": newer.added != NO_TIME}
    columns = {name: getattr(base, name).copy() for name in known}
    for name, given in known.items():
        columns[name][rows[given]] = getattr(newer, name)[given]
    return replace(base, **columns)


def _lines_of(model: Model) -> Purchases:
    lines = model.history
    ratings, known = np.full(len(lines.item), np.nan), lines.customer >= 0
    if np.isfinite(model.purchase_ratings).any():
        pairs = ragged.locate(
            model.purchase_starts, model.purchase_items, lines.customer[known], lines.item[known]
        )
        ratings[known] = model.purchase_ratings[pairs]
    return Purchases.of(lines.customer, lines.item, lines.time, order=lines.order, rating=ratings)


def _renumber(lines: Purchases, customers: Integers, items: Integers) -> Purchases:
    return replace(lines, customer=np.append(customers, -1)[lines.customer], item=items[lines.item])


def _join(old: Purchases, new: Purchases) -> Purchases:
    """Both sets of lines. A new line replaces the old ones of its customer, item and time."""

    def both(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(old, name), getattr(new, name)])

    same = group(both("time"), both("customer") + 1, both("item"))
    kept = np.append(~np.isin(same[: len(old)], same[len(old) :]), np.ones(len(new), bool))
    orders = np.append(old.order, new.order.astype(np.int64) + len(old))
    columns = {
        name: both(name)[kept] for name in ("customer", "item", "time", "quantity", "amount", "rating")
    }
    return Purchases.of(**columns, order=orders[kept])
