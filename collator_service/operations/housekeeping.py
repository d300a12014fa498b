"""What time alone makes due. The server runs it as it starts, and every hour."""

from collator_service.editions.builder import Editions
from collator_service.logs.store import LogStore
from collator_service.operations.rights import erase_traces
from collator_service.state import State
from shared.storage.files import clear_drafts, clear_temporary_drafts


def keep_house(state: State) -> None:
    """Delete what has expired, finish killed erasures, and bring the draws up to date."""
    clear_drafts(state.root)  # a killed backup's copy must not outlive the logs
    clear_temporary_drafts()  # nor what a killed job or audit spilled from them
    (logs := LogStore(state.logs)).expire()
    erase_traces(state, logs.unfinished_erasures())
    Editions(state).catch_up()
