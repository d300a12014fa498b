"""A partnership's life: joining, keeping the certificate fresh, asking how it stands, and leaving."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from enum import StrEnum, auto
from pathlib import Path

from shared import conditions
from shared.conditions import DAY
from shared.errors import InputError, SidelightError, StateError
from shared.modes import Matching
from shared.progress import Progress, silent
from shared.storage.files import locked
from shared.wire import certificates
from shared.wire import collator_pb2 as pb
from shared.wire.codes import Refusal
from shared.wire.invite import Invite, Partnership
from store_agent.partnership import inbound, outbound
from store_agent.partnership.allowance import Allowance
from store_agent.partnership.client import Client
from store_agent.partnership.refusals import RefusedError
from store_agent.partnership.settings import AgentSettings
from store_agent.partnership.state import AgentState

RENEW_WITHIN_DAYS = 335
"""A certificate lasts a year, so any call after its first month renews it."""
STATUS_SECONDS = 3


class Standing(StrEnum):
    """Whether the collator still serves this store."""

    ACTIVE = auto()
    REVOKED = auto()
    EXPIRED = auto()
    LEFT = auto()
    UNKNOWN = auto()


def join(root: Path, invite_file: Path, *, accept_shared_salt: bool, progress: Progress) -> None:
    """Trade an invite for a certificate. Joining the same collator again leaves the allowance as it is."""
    invite = Invite.read(invite_file)
    if invite.matching == Matching.SHARED_SALT and not accept_shared_salt:
        raise InputError(
            "This invite shares the salt, so the collator could reverse the hash of any guessable customer "
            "ID. Add --accept-shared-salt to agree, or ask for an invite with blind matching."
        )
    state, settings = AgentState.open_or_create(root), AgentSettings.load(root)
    with locked(state.lock("collator"), progress=progress):
        earlier = state.recall("partnership")
        is_another = earlier and earlier["authority"] != invite.authority
        if is_another and not state.recall("left"):
            raise StateError(
                f"{root} belongs to another collator. Run `store-agent leave` first, or give another --state."
            )
        name = certificates.fingerprint(certificates.load(invite.credential.certificate)).hex()
        if state.recall("joined_by") == name and not state.recall("left"):
            return
        # The key is kept before it is certified, so that a `join` that was cut off can ask again.
        key = (state.recall("enrolling") or {}).get(name) or certificates.new_key()
        state.remember(enrolling={name: key})
        with Client(invite, settings, progress) as client:
            issued = client.ask("Enrol", outbound.certificate_request(key))
        partnership = replace(invite, credential=inbound.credential(issued, key, invite.authority))
        with _client(state, partnership, progress) as client:
            terms = inbound.terms(client.ask("Hello", outbound.versions()), partnership)
        if is_another:
            Allowance(state).reset()
        cleared = dict.fromkeys(["enrolling", "tuned", "revoked", "left"])
        state.save_partnership(partnership, joined_by=name, identifiers_at_join=terms.identifiers, **cleared)


def leave(state: AgentState, progress: Progress) -> str | None:
    """End the partnership here, and then at the collator. Returns why that could not be done, if so.

    The store's key is kept until the collator has answered, so that this can be run again.
    """
    partnership = state.partnership(even_if_left=True)
    with locked(state.lock("collator"), progress=progress):
        if not partnership.credential.key:
            return None
        state.remember(left=True, tuned=None)
        state.rotate_key()
        try:
            with _client(state, partnership, progress) as client:
                client.ask("Leave", outbound.nothing())
        except SidelightError as error:
            if not (isinstance(error, RefusedError) and error.refusal == Refusal.NOT_A_PARTNER):
                return str(error)
        without_key = replace(partnership.credential, key="")
        state.save_partnership(replace(partnership, credential=without_key, salt=b""))
    return None


def standing(state: AgentState, *, ask: bool) -> Standing:
    """Ask the collator once, briefly. Without an answer, a revocation that was heard of earlier is shown."""
    if state.recall("left"):
        return Standing.LEFT
    partnership = state.partnership()
    if partnership.credential.expiry() < conditions.now():
        return Standing.EXPIRED
    if ask:
        with suppress(SidelightError), _client(state, partnership, silent) as client:
            client.call("Hello", outbound.versions(), seconds=STATUS_SECONDS)
            return Standing.ACTIVE
    return Standing.REVOKED if state.recall("revoked") else Standing.UNKNOWN


@contextmanager
def connected(state: AgentState, progress: Progress = silent) -> Iterator[tuple[Client, pb.Terms]]:
    """A client that has shaken hands with the collator."""
    partnership = _renewed(state, state.partnership(), progress)
    with _client(state, partnership, progress) as client:
        yield client, inbound.terms(client.ask("Hello", outbound.versions()), partnership)


def _renewed(state: AgentState, partnership: Partnership, progress: Progress) -> Partnership:
    if partnership.credential.expiry() - conditions.now() >= RENEW_WITHIN_DAYS * DAY:
        return partnership
    with _client(state, partnership, progress) as client:
        issued = client.ask("Renew", outbound.nothing())
    credential = inbound.credential(issued, partnership.credential.key, partnership.authority)
    if credential.expiry() > partnership.credential.expiry():  # not so if the collator's clock is behind
        state.save_partnership(partnership := replace(partnership, credential=credential))
    return partnership


@contextmanager
def _client(state: AgentState, partnership: Partnership, progress: Progress) -> Iterator[Client]:
    """A client that notes a revocation, for `standing`."""
    try:
        with Client(partnership, AgentSettings.load(state.root), progress) as client:
            yield client
    except RefusedError as error:
        if error.refusal == Refusal.NOT_A_PARTNER:
            state.remember(revoked=True)
        raise
    if state.recall("revoked"):  # as after a restore at the collator
        state.remember(revoked=None)
