"""The store's Python API for everything that involves its collator."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from shared import identity
from shared.errors import InputError
from shared.modes import Matching, Release
from shared.progress import Progress, silent
from shared.recipe.hyperparameters import Settings
from shared.recipe.options import TrainOptions
from shared.storage.files import locked
from shared.tables.inputs import Inputs
from shared.utc import format_utc
from store_agent import forget as forgetting
from store_agent.evaluation.options import EvaluationOptions, Hide
from store_agent.orders.history import Orders
from store_agent.orders.options import OrderOptions
from store_agent.partnership import fitting, inbound, joining, matching, outbound
from store_agent.partnership.allowance import Allowance, Balance
from store_agent.partnership.delivery import Delivery
from store_agent.partnership.settings import AgentSettings
from store_agent.partnership.state import AgentState
from store_agent.searching.options import SearchSetup

if TYPE_CHECKING:
    from store_agent.evaluation.results import Evaluation
    from store_agent.training import Training


@dataclass(frozen=True)
class AgentStatus:
    """What a store knows of its partnership."""

    collator: str
    standing: joining.Standing
    release: Release
    matching: Matching
    shared_ids: bool
    identifiers_at_join: int
    """How many identifiers the collator said that it would ask about."""
    allowance: Balance | None
    """None under a shared salt, where the collator need not ask."""
    certificate_expires: str
    erased_customers: int
    models: list[str]
    """The files that `train` has written and that `forget` will change."""


class Agent:
    """One store's partnership with one collator."""

    def __init__(self, state: Path | str) -> None:
        self.state = AgentState(Path(state))
        self._edition = 0

    @classmethod
    def join(
        cls,
        state: Path | str,
        invite: Path | str,
        *,
        accept_shared_salt: bool = False,
        progress: Progress = silent,
    ) -> Agent:
        """Make this store's key, and trade the invite for a certificate."""
        joining.join(Path(state), Path(invite), accept_shared_salt=accept_shared_salt, progress=progress)
        return cls(state)

    def leave(self, *, progress: Progress = silent) -> str | None:
        """End the partnership, and have the collator delete what it holds. Erasures and models stay.

        Returns None, or why the collator could not be told. Calling this again then tries again.
        """
        return joining.leave(self.state, progress)

    def status(self, *, offline: bool = False) -> AgentStatus:
        """Describe the partnership. Unless `offline`, ask the collator whether it still serves this store."""
        agreed = self.state.partnership(even_if_left=True)
        return AgentStatus(
            collator=AgentSettings.load(self.state.root).collator_address or agreed.address,
            standing=joining.standing(self.state, ask=not offline),
            release=agreed.release,
            matching=agreed.matching,
            shared_ids=agreed.shared_ids,
            identifiers_at_join=self.state.recall("identifiers_at_join"),
            allowance=Allowance(self.state).balance() if agreed.matching == Matching.BLIND else None,
            certificate_expires=format_utc(agreed.credential.expiry()).partition("T")[0],
            erased_customers=len(self.state.erased()),
            models=[str(path) for path in self.state.models()],
        )

    # Training

    def read(
        self,
        sources: Inputs,
        options: OrderOptions = OrderOptions(),
        *,
        needs_times: bool = False,
        progress: Progress = silent,
    ) -> Orders:
        """The orders, without the customers who have been erased."""
        from store_agent.orders.reading import read_orders

        erased = self.state.erased()

        def is_erased(key: str) -> bool:
            return identity.identifier(key) in erased

        return read_orders(
            sources, options, needs_times=needs_times, erased=is_erased if erased else None, progress=progress
        )

    def train(
        self,
        orders: Inputs,
        out: Path | str,
        options: TrainOptions = TrainOptions(),
        reading: OrderOptions = OrderOptions(),
        *,
        alone: bool = False,
        tune: bool = True,
        allow_shrink: bool = False,
        sites: Sequence[str] = (),
        search: SearchSetup = SearchSetup(),
        progress: Progress = silent,
    ) -> Training:
        """Train at the collator on the store's whole order history, and replace the model file `out`."""
        from store_agent.training import train

        return train(
            orders,
            out,
            options,
            reading,
            state=self.state,
            alone=alone,
            tune=tune,
            allow_shrink=allow_shrink,
            search=search,
            sites=sites,
            progress=progress,
        )

    def evaluate(
        self,
        orders: Inputs,
        options: TrainOptions = TrainOptions(),
        evaluation: EvaluationOptions = EvaluationOptions(),
        reading: OrderOptions = OrderOptions(),
        *,
        progress: Progress = silent,
    ) -> Evaluation:
        """Measure what browsing is worth to this store, on purchases hidden before any upload."""
        from store_agent.evaluation.study import evaluate

        read = self.read(
            orders,
            reading,
            needs_times=options.needs_times or evaluation.hold_out == Hide.LATEST,
            progress=progress,
        )
        return evaluate(read, self.fit, options, evaluation, progress=progress)

    def fit(
        self,
        orders: Orders,
        options: TrainOptions = TrainOptions(),
        *,
        settings: Settings | None = None,
        placebo: bool = False,
        before: float | None = None,
        sites: Sequence[str] = (),
        progress: Progress = silent,
    ) -> Delivery:
        """Run one job and return its factors, without touching the stored settings or any model file.

        `settings` from this agent's last `fit` skip the tuning. Under `exact`, the collator leaves out
        browsing from the time `before` on; under `cohort` that time is not sent. Each of `sites` gets a row
        in `Delivery.site_factors`, if the terms allow it.
        """
        delivery = fitting.fit(
            self.state,
            orders,
            options,
            settings=settings,
            settings_edition=self._edition,
            placebo=placebo,
            before=before,
            sites=sites,
            progress=progress,
        )
        self._edition = delivery.edition
        return delivery

    def jobs(self) -> list[inbound.JobEntry]:
        """This store's newest jobs at the collator."""
        with joining.connected(self.state) as (client, _):
            return inbound.job_entries(client.ask("ListJobs", outbound.nothing()))

    def cancel(self, job: str) -> None:
        """End a job if it is unfinished, and have the collator delete its upload and result."""
        if not re.fullmatch("[0-9a-f]{32}", job):
            raise InputError("A job's ID is 32 hex digits. `store-agent jobs` lists them.")
        with joining.connected(self.state) as (client, _):
            client.ask("Close", outbound.job_reference(bytes.fromhex(job)))

    # Matching and customers' rights

    def set_allowance(self, *, first: int | None = None, monthly: int | None = None) -> Balance:
        """Change how many identifiers the collator may ask about: at first, and more each month."""
        self._require_blind("An allowance")
        Allowance(self.state).change(first, monthly)
        return Allowance(self.state).balance()

    def rotate_key(self) -> None:
        """Give every customer a new pseudonym. The next run matches afresh, and old link tokens lapse."""
        self._require_blind("Rotating the key")
        with locked(
            self.state.lock("collator"), busy="Another `store-agent` command is running. Let it end first."
        ):
            self.state.rotate_key()

    def link_tokens(self, customers: Sequence[str], *, phone_region: str | None = None) -> list[str]:
        """Each customer's `sl_id` value, for links to the store's own pages."""
        return [
            token.hex()
            for token in matching.customer_hashes(
                self.state, forgetting.keys_of(self.state, customers, phone_region)
            )
        ]

    def forget(
        self,
        customers: Sequence[str],
        model: Path | str | None = None,
        *,
        phone_region: str | None = None,
        gone: Sequence[Path | str] = (),
    ) -> int:
        """Erase customers from the state, from every model that `train` wrote and from `model`, for good."""
        return forgetting.forget(self.state.root, customers, model, phone_region, gone=gone)

    def _require_blind(self, what: str) -> None:
        if self.state.partnership().matching != Matching.BLIND:
            raise InputError(f"{what} applies to blind matching only, and this partnership shares its salt.")
