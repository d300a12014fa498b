"""Starts and stops an experiment, and keeps it going when its model is replaced."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from shared import conditions
from shared.errors import InputError
from shared.utc import format_utc
from store_agent.experiments.arms import ARMS, EXTRA, Experiment, experiment_of, running
from store_agent.model.contents import Model
from store_agent.publishing import rewrite
from store_agent.ranking.training import weights_of


def start_experiment(model_file: Path | str) -> Experiment:
    """Split the customers between the joined model, the model without browsing, and best sellers.

    A model that was trained alone has only the last two arms. The record of an earlier experiment is lost.
    """

    def start(model: Model) -> Model:
        if earlier := running(model):
            raise InputError(
                f"An experiment has been running since {format_utc(earlier.started)}. "
                "End it first with `store-agent experiment stop`."
            )
        joined = model.about.get("release", "alone") != "alone"
        now = int(conditions.now())
        key = conditions.secret(f"experiment at {now}", 16).hex()
        return _with(model, Experiment(key, tuple(arm for arm in ARMS if joined or arm != "joined"), now))

    return _change(model_file, start)


def stop_experiment(model_file: Path | str) -> Experiment:
    """Serve every customer from the model itself again. The split stays in the file, for the report."""

    def stop(model: Model) -> Model:
        if not (experiment := running(model)):
            raise InputError("No experiment is running on this model.")
        return _with(model, replace(experiment, stopped=int(conditions.now())))

    return _change(model_file, stop)


def carry_experiment(live: Model | None, model: Model) -> Model:
    """`model` with the experiment of the `live` model that it replaces, and none of its own."""
    experiment = live and experiment_of(live)
    return _with(model, experiment) if experiment else model.with_extras({EXTRA: None})


def _with(model: Model, experiment: Experiment) -> Model:
    if experiment.stopped is None and weights_of(model) is None:
        raise InputError(
            "An experiment needs a model that was trained on orders with times, and without --preset paper. "
            "Train such a model or, if an experiment is running, end it with `store-agent experiment stop`."
        )
    return experiment.stored_in(model)


def _change(model_file: Path | str, change: Callable[[Model], Model]) -> Experiment:
    experiment = experiment_of(rewrite(model_file, change))
    assert experiment
    return experiment
