"""A person's rights over everything that knows them: erasure, and a copy of what is held."""

from typing import Any

from collator_service.editions.builder import Editions
from collator_service.editions.ledger import Ledger
from collator_service.logs.reports import Forgotten
from collator_service.logs.store import LogStore
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from collator_service.state import State
from shared.progress import Progress, silent
from shared.storage.files import clear_drafts


def erase_traces(state: State, forgotten: Forgotten, progress: Progress = silent) -> None:
    """Carry an erasure from the log store to the draws and caches.

    The log store goes first and blocks the person, so no crash can leave them open to a second draw.
    """
    clear_drafts(state.root)  # a killed backup leaves a copy of everything
    Editions(state, progress=progress).forget(forgotten.serials, forgotten.digests)
    for partner in Registry(state).all():
        if (matches := Matches(partner.folder)).path.exists():
            matches.forget(forgotten.serials)
    if forgotten.serials or forgotten.digests:
        LogStore(state.logs).finish_erasure(forgotten, progress=progress)


def held_about(state: State, raw_id: str, phone_region: str | None) -> dict[str, Any]:
    """Gather what the log store, the edition and the stores' caches hold about one person."""
    people, held = LogStore(state.logs).held_about(raw_id, phone_region)
    serials = [identifier["number"] for identifier in held["identifiers"]]
    draws = filter(None, map(Ledger(state.editions).draw_of, serials))
    caches = {partner.name: Matches(partner.folder) for partner in Registry(state).all()}
    stores = [name for name, cache in caches.items() if cache.path.exists() and cache.has_any(serials)]
    return {"found": bool(people), **held, "draw": next(draws, None), "matched_by": stores}
