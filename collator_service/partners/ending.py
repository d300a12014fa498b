"""Ends a partnership, whether the operator revokes the store or the store leaves."""

from typing import Literal

from collator_service import journal
from collator_service.logs.store import LogStore
from collator_service.partners.registry import Registry
from collator_service.state import State
from shared.progress import Progress, silent
from shared.storage.files import clear_drafts, locked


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
