"""A store that follows a script instead of the agent's good manners, and faults to plant in a collator."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from scipy.sparse import csr_array

from collator_service import Collator
from shared.progress import silent
from shared.recipe.options import TrainOptions
from shared.wire.collator_pb2_grpc import CollatorStub
from shared.wire.transport import open_channel
from store_agent import RefusedError
from store_agent.partnership import fitting, matching, outbound
from store_agent.partnership.state import AgentState

FEW_TRIALS = TrainOptions(trials=2)


def baskets_to_orders(baskets):
    """From {customer: item numbers}, in the order given."""
    rows = [row for row, basket in enumerate(baskets.values()) for _ in basket]
    items = [item for basket in baskets.values() for item in basket]
    ones = np.ones(len(items), np.float32)
    purchases = csr_array((ones, (rows, items)), shape=(len(baskets), max(items) + 1))
    return SimpleNamespace(
        customer_keys=np.array(list(baskets)), purchases=purchases, sold=np.ones(max(items) + 1, bool)
    )


def run_job(state, baskets, options=FEW_TRIALS, *, settings=None, edition=0, placebo=False, **more):
    orders = baskets_to_orders(baskets)
    return fitting.fit(
        AgentState(state),
        orders,
        options,
        settings=settings,
        settings_edition=edition,
        placebo=placebo,
        **{"progress": silent} | more,
    )


def strangers(count, name="stranger"):
    """Baskets of people whom the collator does not know."""
    return {f"{name}{n}@example.org": [n % 3] for n in range(count)}


def refused_count(pair, agent, baskets):
    """How many matched in a job that must be refused for too few. Only the collator's operator sees that."""
    with pytest.raises(RefusedError, match="Too few customers"):
        run_job(agent.state.root, baskets)
    return Collator(pair.collator_state).jobs()[0].matched


def upload_parts(state, baskets, options=TrainOptions(factors=16, trials=1), key=None):
    """The messages of a well-formed upload, to send as they are or spoil first."""
    orders = baskets_to_orders(baskets)
    hashes = matching.customer_hashes(AgentState(state), list(baskets))
    key = key or np.random.default_rng().bytes(16)
    header = outbound.header(
        key, b"", orders.purchases, options, settings=None, settings_edition=0, placebo=False
    )
    return list(outbound.upload(header, outbound.shuffle(hashes, orders.purchases, None).payload))


@contextmanager
def stub_of(state):
    agreed = AgentState(state).partnership()
    with open_channel(agreed.address, agreed.authority, agreed.credential) as channel:
        yield CollatorStub(channel)


def refusal_of(call):
    """The status details of a call that must fail."""
    with pytest.raises(grpc.RpcError) as failure:
        call()
    return failure.value.details()


@contextmanager
def planted(pair, code):
    """Restart the collator with `code` run first in its server and in each of its workers."""
    folder = Path(tempfile.mkdtemp(dir=pair.directory))
    pair.kill_collator()
    earlier = pair.collator.environment
    paths = earlier.get("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    if "TRAPS" in earlier:  # Python loads only the first sitecustomize
        code += (Path(paths.split(os.pathsep)[0]) / "sitecustomize.py").read_text()
    (folder / "sitecustomize.py").write_text(code)
    pair.collator.environment = earlier | {"PYTHONPATH": f"{folder}{os.pathsep}{paths}".rstrip(os.pathsep)}
    try:
        pair.start_collator()
        yield
    finally:
        pair.kill_collator()
        pair.collator.environment = earlier
        pair.start_collator()
