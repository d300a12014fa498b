"""Decides what the columns of a product export are, by their values as well as their names."""

import re
from dataclasses import replace

from shared.errors import InputError
from shared.tables.sources import Expected, Match
from store_agent.orders.catalog.sources import PLAIN, SHOPIFY, SHOPIFY_INVENTORY, WOOCOMMERCE
from store_agent.orders.catalog.stock import sign_of
from store_agent.orders.values import words_of

_WOOCOMMERCE_TYPE = re.compile(r"(simple|variable|variation|grouped|external)(, ?(downloadable|virtual))*")
_COUNT = re.compile(r"-?\d+|not stocked|")

# Patterns for columns' names, as `words_of` spells them.
_WITHDRAWN = r"sold out|out of stock|unavailable|discontinued|archived|deleted|hidden|disabled|inactive|draft"
_WITHDRAWN += r"|(?:archived|deleted) (?:at|on)"
_OFFERED = (
    r"active|enabled|visible|visibility|published|online|status|state|sellable|sale?able|purchasable"
    r"|for sale|allow purchases|aktiv|actief|actif|activo|ativo|attivo|estado|statut|stato"
)
_STOCK = (
    r"stock|inventory|availab|\bqty\b|quanti|on hand|bestand|\blager|verfugbar|vorratig|voorraad|disponib"
    r"|existencias|estoque|giacenza|magazzino|cantidad"
)
_ONLY_ABOUT_STOCK = (
    r"code|\bid\b|\bno\b|number|keeping|low|min|max|reorder|safety|threshold|track|manage|polic|date|from|until"
    r"|since|\bat\b|\bon$|value|cost|price|locat|\bper\b|unit$|pack|sold|order|incoming|committed|size|colo|label"
)


def confirm_roles(match: Match) -> Match:
    """Recognise the exports that only their values tell apart, and find every column that bears on stock."""
    if match.source is SHOPIFY:
        return _shopify(match)
    return _woocommerce(match) or _plain(match) if match.source is PLAIN else match


def _shopify(match: Match) -> Match:
    """The inventory export has a row for each location, or else a column named after each."""
    names = [*map(words_of, match.header)]
    if not {"location", "coo", "hs code"} & {*names} or "price" in match.positions:
        return match
    roles = dict(match.positions)
    if "in_stock" not in roles:
        start = max(names.index(name) for name in ("sku", "location", "coo", "hs code") if name in names) + 1
        for position in range(start, len(names)):
            if names[position] and all(map(_COUNT.fullmatch, match.sample.of(position))):
                roles[f"in_stock_{position + 1}"] = position
    return replace(match, source=SHOPIFY_INVENTORY, positions=roles)


def _woocommerce(match: Match) -> Match | None:
    """In every language, one of its first columns holds `simple`, `variable` and `variation`."""
    kinds = [
        position
        for position, name in enumerate(match.header)
        if (position < 2 or words_of(name) in ("type", "typ", "tipo"))
        and any(map(_WOOCOMMERCE_TYPE.fullmatch, match.sample.of(position)))
    ]
    if not kinds or not (found := Expected([WOOCOMMERCE]).match(match.header)):
        return None
    roles = {role: position for role, position in match.positions.items() if position != kinds[0]}
    roles |= found.positions
    has_variations = any(kind.startswith("variation") for kind in match.sample.of(kinds[0]))
    unread = (position for position in range(len(match.header)) if position not in roles.values())
    is_foreign = "published" not in roles and any("visible" in match.sample.of(p) for p in unread)
    if is_foreign or (has_variations and "parent" not in roles):
        raise InputError(
            "It is a WooCommerce export whose columns Published and Parent are missing, or in a language "
            "that is not known. Export all columns again, with your profile's language set to English."
        )
    return _plain(replace(match, source=WOOCOMMERCE, positions=roles), only_stock=True)


def _plain(match: Match, only_stock: bool = False) -> Match:
    roles = dict(match.positions)
    lacks_stock = "in_stock" not in roles
    for position, name in enumerate(map(words_of, match.header)):
        if position in match.positions.values():
            continue
        if name in ("state", "estado", "stato") and not any(map(sign_of, match.sample.of(position))):
            continue  # a region, or the condition of used goods
        name = re.sub(r"^(?:is|product|item|listing) | 0 1$", "", name)
        if re.fullmatch(_WITHDRAWN, name) and not only_stock:
            roles[f"withdrawn_{position + 1}"] = position
        elif re.fullmatch(_OFFERED, name) and not only_stock:
            roles[f"state_{position + 1}"] = position
        elif lacks_stock and re.search(_STOCK, name) and not re.search(_ONLY_ABOUT_STOCK, name):
            roles[f"in_stock_{position + 1}"] = position
    return replace(match, positions=roles)
