"""The API for the stores that a collator serves."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from collator_service import journal
from collator_service.api.opened import OpenedState
from collator_service.partners.authority import Authority
from collator_service.partners.ending import end_partnership
from collator_service.partners.matches import Matches
from collator_service.partners.terms import Terms
from shared.errors import InputError
from shared.progress import Progress, silent
from shared.storage.files import locked, replacing
from shared.wire.certificates import load
from shared.wire.invite import Invite

AMENDABLE = ("min_matched", "max_matched", "link_host", "audit_limit", "customers", "allow_sites")


class PartnerMethods(OpenedState):
    """Invites stores, changes their terms and cuts them off."""

    def invite(self, name: str, out: Path | str, terms: Terms = Terms(), *, again: bool = False) -> Terms:
        """Write the invite for a new store or, with `again`, a new one for a partner on its present terms."""
        if again and terms != Terms():
            raise InputError("--again keeps the partner's terms. Change them with `collator amend`.")
        _check_link_hosts(terms)
        authority = Authority(self.state.authority)
        credential = authority.client_credential(self.settings.invite_days)
        # `out` is opened first, so that a wrong one voids no earlier invite. Without the lock, a revocation
        # could come just before the store's folder is made.
        with replacing(Path(out)) as file, locked(self.state.lock("revoke")):
            partner = self._registry.named(name) if again else self._registry.add(name, terms)
            Matches(partner.folder).create()
            self._registry.admit_invite(partner, load(credential.certificate))
            pinned = partner.terms.release, partner.terms.matching, partner.terms.shared_ids
            invite = Invite(self.settings.address, authority.certificate, credential, *pinned, partner.salt)
            file.write(invite.to_bytes())
        return partner.terms

    def amend(self, name: str, *, progress: Progress = silent, **changes: Any) -> Terms:
        """Change those of a partner's terms that the store did not pin when it joined."""
        if pinned := sorted(set(changes) - set(AMENDABLE)):
            raise InputError(f"{pinned[0]} cannot be amended. Revoke the store and invite it anew.")
        partner = self._registry.named(name)
        _check_link_hosts(terms := replace(partner.terms, **changes))
        self._registry.amend(partner, terms)
        if changes:
            journal.record(self.state, "amend", store=name, changes=changes)
        if "link_host" in changes:
            self._logs.keep_tokens(self._registry.link_hosts(), progress=progress)
        return terms

    def revoke(self, name: str, *, progress: Progress = silent) -> None:
        """Cut a store off at once, and delete its uploads, results, cached hashes, tokens and records."""
        end_partnership(self.state, name, "revoke", progress)


def _check_link_hosts(terms: Terms) -> None:
    from collator_service.logs.terms.hosts import public_hosts

    if not all(public_hosts([host]) for host in terms.link_host):
        raise InputError("Each --link-host must be one public host name, such as shop.example.com.")
