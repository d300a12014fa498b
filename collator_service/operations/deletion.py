"""Deletes what may no longer be kept, wherever it is: an erased person, a former partner, expired rows."""

from typing import Literal

from collator_service import journal
from collator_service.editions.builder import Editions
from collator_service.logs.reports import Forgotten
from collator_service.logs.store import LogStore
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from collator_service.state import State
from shared.progress import Progress, silent
from shared.storage.files import clear_drafts, clear_temporary_drafts, locked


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


def end_partnership(
    state: State, name: str, action: Literal["revoke", "leave"], progress: Progress = silent
) -> None:
    """Cut a store off at once, and then delete its uploads, results, cached hashes, tokens and records."""
    registry, partner = Registry(state), None
    try:
        with locked(state.lock("revoke"), progress=progress):
            registry.remove(partner := registry.named(name))
            journal.record(state, action, store=name)
    finally:  # the name may be unknown because an earlier try was cut off here
        registry.sweep()
        clear_drafts(state.root)
        if partner is None or partner.terms.link_host:
            LogStore(state.logs).keep_tokens(registry.link_hosts(), progress=progress)


def keep_house(state: State) -> None:
    """Delete what has expired, finish killed erasures, and update the draws. The server runs it hourly."""
    clear_drafts(state.root)  # a killed backup's copy must not outlive the logs
    clear_temporary_drafts()  # nor what a killed job or audit spilled from them
    (logs := LogStore(state.logs)).expire()
    erase_traces(state, logs.unfinished_erasures())
    Editions(state).catch_up()
