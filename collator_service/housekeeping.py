"""What time alone makes due. The server runs it as it starts, and every hour."""

from collator_service.editions.builder import Editions
from collator_service.logs.store import LogStore
from collator_service.state import State
from shared.storage.files import clear_drafts, clear_temporary_drafts


def keep_house(state: State) -> None:
    clear_drafts(state.root)  # a killed backup's copy must not outlive the logs
    clear_temporary_drafts()  # nor what a killed job or audit spilled from them
    LogStore(state.logs).expire()
    Editions(state).catch_up()
