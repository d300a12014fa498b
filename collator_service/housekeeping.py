"""What time alone makes due. The server runs it every hour."""

from collator_service.editions.upkeep import Editions
from collator_service.logs.store import LogStore
from collator_service.state import State
from shared.files import clear_drafts


def keep_house(state: State) -> None:
    clear_drafts(state.root)  # a killed backup's copy must not outlive the logs
    LogStore(state.logs).expire()
    Editions(state).catch_up()
