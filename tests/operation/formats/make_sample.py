"""Writes a sample of today's stored formats: `python -m tests.operation.formats.make_sample`.

Once a release is out, its sample is never made again: every later release has to open it as it is. A change
of format adds a sample.

The sample is made at MADE_AT, so that its certificates and log rows are good until then. Its private keys
are the numbers 1, 2, 3 ... and its other secrets come from a published seed. They protect nothing.
"""

import itertools
import json
import time
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from cryptography.hazmat.primitives.asymmetric import ec

from collator_service import Collator
from collator_service import state as collator_state
from collator_service.partners.terms import Terms
from shared import conditions, harness
from shared.recipe.options import TrainOptions
from shared.storage.clock import Clock
from store_agent import Agent, load_model, recommend
from store_agent.model import archive
from store_agent.partnership import state as agent_state
from tests.operation.faults import draws, free_address, wait_for

MADE_AT = datetime(2070, 1, 1, tzinfo=UTC)
OPTIONS = TrainOptions(trials=1)
CUSTOMER, ERASED_AT_COLLATOR, ERASED_AT_STORE = (f"customer0000{n}@example.com" for n in (0, 1, 2))
VERSIONS = f"{collator_state.FORMAT.version}-{agent_state.FORMAT.version}-{archive.FORMAT_VERSION}"
TODAYS = Path(__file__).with_name(f"test-only-{VERSIONS}.zip")


@contextmanager
def in_the_samples_time(folder):
    (folder / "clock").write_text(str(MADE_AT.timestamp() - time.time()))
    before = conditions.current()
    conditions.unsafe_override(conditions.Conditions(4, 2, seed=1, clock=folder / "clock"))
    try:
        yield
    finally:
        conditions.unsafe_override(before)


def facts(folder):
    """What the files say, as far as every later release must agree."""
    collator, agent = Collator(folder / "collator"), Agent(folder / "store").status(offline=True)
    status, audit = collator.status(), collator.audit()
    found = {
        "logs": [status.people, status.rows, status.erased_identifiers],
        "edition": [status.edition.number, status.edition.cohorts, status.epsilon],
        "draws": draws(folder / "collator"),
        "partners": [[p.name, p.matched, p.terms.release, p.terms.min_matched] for p in status.partners],
        "job": [audit.job.job, audit.job.state, audit.findings.people],
        "agent": [agent.release, agent.matching, agent.allowance.spent, agent.erased_customers],
        "token": Agent(folder / "store").link_tokens([CUSTOMER]),
        "recommended": [entry.item for entry in recommend(load_model(folder / "model.npz"), CUSTOMER).items],
    }
    return json.loads(json.dumps(found))


def make(folder):
    sample = harness.write_sample(folder, people=12)
    collator = Collator.init(folder / "collator", free_address())
    collator.ingest([sample.logs])
    collator.invite("test-only store", folder / "invite", Terms(min_matched=6))
    with collator.serving():
        agent = Agent.join(folder / "store", folder / "invite")
        agent.train(sample.orders, folder / "model.npz", OPTIONS)
        wait_for(lambda: collator.audit().findings)
    collator.forget([ERASED_AT_COLLATOR])
    agent.forget([ERASED_AT_STORE])
    agent.state.remember(models=None)  # they are this machine's paths
    collator.backup(folder / "backup.zip")
    (folder / "facts.json").write_text(json.dumps(facts(folder)))
    (folder / "invite").unlink()


def main():
    numbers = itertools.count(1)
    with TemporaryDirectory() as name:
        (folder := Path(name, "sample")).mkdir()
        with (
            in_the_samples_time(Path(name)),
            patch.object(
                ec, "generate_private_key", lambda curve: ec.derive_private_key(next(numbers), curve)
            ),
            patch.object(Clock, "_save"),  # its record holds this machine's uptime
        ):
            make(folder)
        paths = [path for path in sorted(folder.rglob("*")) if path.suffix != ".lock"]
        assert not [path for path in paths if path.is_file() and name.encode() in path.read_bytes()]
        with zipfile.ZipFile(TODAYS, "w", zipfile.ZIP_DEFLATED) as sample:
            for path in paths:
                sample.write(path, path.relative_to(folder))
    print(f"Wrote {TODAYS.name}: {TODAYS.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
