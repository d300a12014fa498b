"""The experiment that a model file holds, and the arm that it puts each customer in."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass

import numpy as np

from shared.arrays import Integers
from shared.errors import StateError
from shared.identity import normalize
from store_agent.model.contents import Model
from store_agent.ranking.scoring import best_sellers, without_browsing

EXTRA = "experiment_json"
ARMS: dict[str, Callable[[Model], Model]] = {
    "joined": lambda model: model,
    "alone": without_browsing,
    "best-sellers": best_sellers,
}
"""The model that each arm is served from."""


@dataclass(frozen=True)
class Experiment:
    """A split of all customers, present and future, into arms of equal chance."""

    key: str
    """Random, so that each experiment splits the customers afresh."""
    arms: tuple[str, ...]
    started: int
    stopped: int | None = None

    def arm_number(self, customer_key: str) -> int:
        """The place in `arms` of a normalised customer ID."""
        digest = hashlib.blake2b(customer_key.encode(errors="replace"), key=self.key.encode(), digest_size=8)
        return int.from_bytes(digest.digest()) % len(self.arms)

    def arm_numbers(self, customer_keys: Iterable[str]) -> Integers:
        """`arm_number` of each."""
        return np.fromiter(map(self.arm_number, customer_keys), np.int64)

    def stored_in(self, model: Model) -> Model:
        """A copy of `model` that holds this experiment."""
        return model.with_extras({EXTRA: np.array(json.dumps(asdict(self)))})


def experiment_of(model: Model) -> Experiment | None:
    """The model's running or last experiment."""
    if EXTRA not in model.extras:
        return None
    try:
        stored = json.loads(model.extras[EXTRA].item())
        experiment = Experiment(**stored | {"arms": tuple(stored["arms"])})
        if len(experiment.arms) > 1 and set(experiment.arms) <= ARMS.keys():
            return experiment
    except KeyError, TypeError, ValueError:
        pass
    raise StateError("The model's experiment is damaged. Restore the file, or delete it and train again.")


def running(model: Model) -> Experiment | None:
    """The model's experiment, unless it has been stopped."""
    experiment = model.derived(experiment_of)
    return experiment if experiment and experiment.stopped is None else None


def assign(model: Model, customer: str | None) -> tuple[Model, str | None]:
    """The model to serve a customer from, and their arm. It is None without an ID or a running experiment."""
    experiment = running(model)
    key = experiment and customer is not None and normalize(str(customer), model.phone_region.item() or None)
    if not experiment or not key:
        return model, None
    arm = experiment.arms[experiment.arm_number(key)]
    return ARMS[arm](model), arm
