"""Carries an erasure from the log store to everything else that knows the person."""

from collator_service.editions.builder import Editions
from collator_service.logs.reports import Forgotten
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from collator_service.state import State
from shared.progress import Progress, silent
from shared.storage.files import clear_drafts


def erase_traces(state: State, forgotten: Forgotten, progress: Progress = silent) -> None:
    """The log store goes first and blocks the person, so no crash can leave them open to a second draw."""
    clear_drafts(state.root)  # a killed backup leaves a copy of everything
    Editions(state, progress=progress).forget(forgotten.serials, forgotten.digests)
    for partner in Registry(state).all():
        if (matches := Matches(partner.folder)).path.exists():
            matches.forget(forgotten.serials)
