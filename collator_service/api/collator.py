"""The one object through which an operator works on a collator."""

import json
from contextlib import AbstractContextManager
from pathlib import Path

from collator_service.api.oversight import OversightMethods
from collator_service.api.partners import PartnerMethods
from collator_service.api.people import PeopleMethods
from collator_service.audit import reports
from collator_service.editions import ledger
from collator_service.jobs import queue
from collator_service.logs.store import LogStore
from collator_service.operations.backup import Restored, back_up, restore
from collator_service.partners import registry
from collator_service.partners.authority import Authority
from collator_service.state import FORMAT, State
from shared.errors import InputError, SidelightError
from shared.storage import sqlite
from shared.storage.files import write_private
from shared.storage.settings import settings_text
from shared.storage.state_dir import SETTINGS
from shared.wire.address import Address


class Collator(PeopleMethods, PartnerMethods, OversightMethods):
    """One collator's state directory. Every method may be called while its server runs."""

    @classmethod
    def init(cls, state: Path | str, address: str) -> "Collator":
        """Make a new collator, with its own certificate authority, that stores will reach at `address`."""
        paths, address = State(Path(state)), str(Address.parse(address))
        if Address.parse(address).host in ("0.0.0.0", "::"):
            raise InputError(
                "--address is the name that stores connect to. Set `listen` in settings.toml to bind wider."
            )
        own = [
            line for line in settings_text(paths.root).splitlines() if line.split("=")[0].strip() != "address"
        ]
        with FORMAT.creating(paths.root):
            Authority.create(paths.authority)
            sqlite.create(paths.registry, ";".join([registry.SCHEMA, queue.SCHEMA, reports.SCHEMA]))
            sqlite.create(paths.editions, ledger.SCHEMA)
            LogStore.create(paths.logs)
            paths.partners.mkdir(mode=0o700)
            lines = [f"address = {json.dumps(address)}", *own, ""]
            write_private(paths.root / SETTINGS, "\n".join(lines).encode())
        return cls(state)

    def serving(self) -> AbstractContextManager[None]:
        """Serve the partners for the length of a `with` block."""
        from collator_service.server.running import serving

        return serving(self.state, self.settings)

    def check_health(self) -> None:
        """Raise a SidelightError that says why, unless this collator's server answers and can run jobs."""
        from collator_service.server.health import check_health

        check_health(self.state, self.settings)

    def is_serving(self) -> bool:
        """Whether `check_health` passes."""
        try:
            self.check_health()
        except SidelightError:
            return False
        return True

    def backup(self, out: Path | str) -> None:
        """Write the whole state to the ZIP file `out`."""
        back_up(self.state, Path(out))

    @staticmethod
    def restore(state: Path | str, source: Path | str) -> Restored:
        """Go back to a backup's logs, keeping later draws, erasures and partners where they survive."""
        return restore(State(Path(state).absolute()), Path(source))
