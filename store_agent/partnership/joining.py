"""Turns an invite into a partnership, and keeps its certificate fresh."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from shared import conditions
from shared.conditions import DAY
from shared.errors import InputError, StateError
from shared.modes import Matching
from shared.progress import Progress, silent
from shared.storage.files import locked
from shared.wire import certificates
from shared.wire.invite import Invite
from store_agent.partnership import inbound, outbound
from store_agent.partnership.client import Client
from store_agent.partnership.settings import AgentSettings
from store_agent.partnership.state import AgentState, Partnership

RENEW_WITHIN_DAYS = 335
"""A certificate lasts a year, so any call after its first month renews it."""


def join(root: Path, invite_file: Path, *, accept_shared_salt: bool, progress: Progress) -> None:
    invite = Invite.read(invite_file)
    if invite.matching == Matching.SHARED_SALT and not accept_shared_salt:
        raise InputError(
            "This invite shares the salt, "
            "so the collator could reverse the hash of any guessable customer ID. "
            "Add --accept-shared-salt to agree, or ask for an invite with blind matching."
        )
    state, settings = AgentState.open_or_create(root), AgentSettings.load(root)
    with locked(state.lock("collator"), progress=progress):
        if state.recall("partnership") and state.partnership().authority != invite.authority:
            raise StateError(f"{root} belongs to another collator. Give this one its own --state.")
        name = certificates.fingerprint(certificates.load(invite.credential.certificate)).hex()
        if state.recall("joined_by") == name:
            return
        # The key is kept before it is certified, so that a `join` that was cut off can ask again.
        key = (state.recall("enrolling") or {}).get(name) or certificates.new_key()
        state.remember(enrolling={name: key})
        with Client(invite.address, invite.authority, invite.credential, settings, progress) as client:
            issued = client.ask("Enrol", outbound.certificate_request(key))
        partnership = Partnership(
            invite.address,
            invite.authority,
            inbound.credential(issued, key, invite.authority),
            invite.release,
            invite.matching,
            invite.shared_ids,
            invite.salt,
        )
        with _client(state, partnership, progress) as client:
            terms = inbound.terms(client.ask("Hello", outbound.versions()), partnership)
        state.save_partnership(partnership)
        state.remember(joined_by=name, enrolling=None, tuned=None, identifiers_at_join=terms.identifiers)


@contextmanager
def connected(state: AgentState, progress: Progress = silent) -> Iterator[tuple[Client, inbound.Terms]]:
    """A client that has shaken hands with the collator."""
    partnership = _renewed(state, state.partnership(), progress)
    with _client(state, partnership, progress) as client:
        yield client, inbound.terms(client.ask("Hello", outbound.versions()), partnership)


def _renewed(state: AgentState, partnership: Partnership, progress: Progress) -> Partnership:
    left = certificates.expiry(certificates.load(partnership.credential.certificate)) - conditions.now()
    if left < RENEW_WITHIN_DAYS * DAY:
        key = partnership.credential.key
        with _client(state, partnership, progress) as client:
            issued = client.ask("Renew", outbound.nothing())
        partnership = replace(partnership, credential=inbound.credential(issued, key, partnership.authority))
        state.save_partnership(partnership)
    return partnership


def _client(state: AgentState, partnership: Partnership, progress: Progress) -> Client:
    settings = AgentSettings.load(state.root)
    return Client(partnership.address, partnership.authority, partnership.credential, settings, progress)
