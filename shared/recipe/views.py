"""Several ways to read one factorisation. A model's score is their weighted sum."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shared.arrays import Factors


@dataclass(frozen=True)
class View:
    """Customer rows, and for each part of a score the item rows that they multiply."""

    customers: Factors
    items: dict[str, Factors]


def unit(rows: Factors, power: float = 1.0) -> Factors:
    """Each row divided by this power of its length. A zero row stays zero."""
    lengths = np.einsum("ij,ij->i", rows, rows)
    scaled: Factors = rows * (np.maximum(lengths, 1e-30) ** np.float32(-power / 2))[:, None]
    return scaled


def popularity(purchases: csr_array) -> list[View]:
    load = purchases.sum(axis=1)
    buyers = np.log(purchases.sum(axis=0) + 2)[:, None]
    shares = np.log(purchases.T @ (1 / np.maximum(load, 1)) + np.float32(0.3))[:, None]
    return [
        View(np.ones((len(load), 1), np.float32), {"buyers": buyers, "shares": shares}),
        View(np.log1p(load)[:, None], {"buyers by purchases": buyers, "shares by purchases": shares}),
    ]


def tastes(purchases: csr_array, customers: Factors, items: Factors, places: Factors | None) -> list[View]:
    strengths, axes = np.linalg.eigh((customers.T @ customers + items.T @ items).astype(np.float64))
    strengths = np.clip(strengths / max(strengths[-2:][0], 1e-30), 0, 1).astype(np.float32)
    customers, items = customers @ axes.astype(np.float32), items @ axes.astype(np.float32)
    buyers = np.log1p(purchases.sum(axis=0))[:, None]
    fine, broad = unit(items), unit(items * strengths)
    near = unit(purchases @ unit(purchases.T @ unit(customers)))
    views = [
        View(unit(customers), {"fine": fine, "fine by buyers": fine * buyers}),
        View(unit(customers * strengths), {"broad": broad, "broad by buyers": broad * buyers}),
        View(unit(customers * strengths**3), {"coarse": unit(items * strengths**3)}),
        View(near, {"neighbours": unit(purchases.T @ unit(purchases @ fine))}),
    ]
    if places is not None:
        audience = unit(purchases.T @ (places / np.sqrt(purchases.sum(axis=1) + 1)[:, None]), 0.7)
        views.append(View(places, {"browsing": audience}))
        views.append(View(unit(purchases @ audience), {"browsing of neighbours": audience}))
    return views
