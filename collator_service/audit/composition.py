"""Who is in each cohort, by people's draws and their raw rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import hstack

from collator_service.audit.reports import Trait
from collator_service.editions.clustering import MAX_EXCESS, membership
from collator_service.editions.ledger import NO_DRAW, Ledger
from collator_service.logs.reports import CATEGORIES
from collator_service.logs.store import LogStore
from collator_service.state import State
from shared import conditions
from shared.arrays import Floats, Integers
from shared.recipe.options import Signal

MAX_SAMPLE = 50_000
"""`collator cohorts` reads the rows of this many people."""
TERMS_SHOWN = 8
LIFT_PADDING = 0.02


@dataclass(frozen=True)
class Cohort:
    """The people who drew one label."""

    number: int
    """Counted from 1."""
    people: int
    with_rows: int
    """How many of them the shares rest on: those who still have rows, or a sample of them."""
    terms: list[Trait]
    """What sets them apart, the most telling first."""
    sensitive: list[Trait]


@dataclass(frozen=True)
class Composition:
    """What `collator cohorts` shows."""

    edition: int | None
    cohorts: list[Cohort]
    within_bound: bool
    """Whether every sensitive category is at most 10 points above its overall share in every cohort."""


class RawRows:
    """What some people browsed, with all signals side by side."""

    def __init__(self, logs: LogStore, people: Integers) -> None:
        self._logs, self._people, self._vocabulary = logs, people, logs.vocabulary(1, people)
        self.terms = hstack(list(logs.browsing(people, self._vocabulary).values()), format="csr")

    def names(self, columns: list[int]) -> dict[int, tuple[Signal, str]]:
        """The signal and the text of these columns of `terms`."""
        signals = np.repeat(list(Signal), [len(self._vocabulary[signal]) for signal in Signal])
        keys = np.concatenate([self._vocabulary[signal] for signal in Signal])
        asked = {signal: sorted({at for at in columns if signals[at] == signal}) for signal in Signal}
        texts = self._logs.names({signal: keys[own] for signal, own in asked.items()})
        return {at: (s, text) for s in Signal for at, text in zip(asked[s], texts[s], strict=True)}

    def cohorts(self, draws: Integers, sizes: Integers) -> list[Cohort]:
        """Describe the cohorts that these people drew. `sizes` counts everyone with each draw."""
        sensitive = self._logs.sensitive(self._people)
        has_rows = (np.diff(self.terms.indptr) > 0) | sensitive.any(axis=1)
        members = membership(draws[has_rows], len(sizes))
        counted, everyone = np.maximum(members.sum(axis=1), 1)[:, None], max(has_rows.sum(), 1)
        categories = members @ sensitive[has_rows] / counted
        common = np.flatnonzero(self.terms.sum(axis=0) >= conditions.current().least_support)
        terms = self.terms[np.flatnonzero(has_rows)][:, common]
        shares, overall = (members @ terms).toarray() / counted, terms.sum(axis=0) / everyone
        ranked = np.argsort(-lift(shares, overall), axis=1, kind="stable")[:, :TERMS_SHOWN]
        names = self.names(common[ranked].ravel().tolist())
        return [
            Cohort(
                number=k + 1,
                people=int(sizes[k]),
                with_rows=int(np.sum(draws[has_rows] == k)),
                terms=[
                    Trait(k + 1, *names[common[term]], float(shares[k, term]), float(overall[term]))
                    for term in ranked[k]
                    if shares[k, term] > overall[term]
                ],
                sensitive=[
                    Trait(k + 1, "sensitive", name, float(share), float(visitors.sum() / everyone))
                    for name, share, visitors in zip(CATEGORIES, categories[k], sensitive.T, strict=True)
                ],
            )
            for k in range(len(sizes))
        ]


def lift[Share: (float, Floats)](share: Share, overall: Share) -> Share:
    """How many times as common a term is in a cohort as overall. The padding discounts the rarest terms."""
    return (share + LIFT_PADDING) / (overall + LIFT_PADDING)


def composition_of(state: State) -> Composition:
    """Describe the current edition."""
    ledger = Ledger(state.editions)
    people = ledger.drawn_people()
    edition, draws = ledger.read(people)
    if edition is None or not edition.cohorts:
        return Composition(None, [], within_bound=True)
    people, draws = people[draws != NO_DRAW], draws[draws != NO_DRAW]  # erased between the two reads
    sampled = np.random.default_rng(0).permutation(len(people)) < MAX_SAMPLE
    sizes = np.bincount(draws, minlength=edition.cohorts)
    cohorts = RawRows(LogStore.of(state), people[sampled]).cohorts(draws[sampled], sizes)
    excesses = [trait.share - trait.overall_share for cohort in cohorts for trait in cohort.sensitive]
    return Composition(edition.number, cohorts, max(excesses) <= MAX_EXCESS)
