"""What time alone makes due. The server runs it every hour."""

from collator_service.editions.upkeep import Editions
from collator_service.logs.store import LogStore
from collator_service.state import State


def keep_house(state: State) -> None:
    LogStore(state.logs).expire()
    Editions(state).catch_up()
