import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from collator_service import Collator
from collator_service.partners.terms import Terms
from shared import harness
from shared.harness.pairs import Pair
from shared.harness.plugin import DOZEN
from shared.harness.sample import Sample
from shared.recipe.options import TrainOptions
from store_agent import Agent
from tests.operation.faults import QUICK, Traps, acting_as, free_address, wait_for


@dataclass
class Site:
    """A running pair with traps, and the cheap ways to use it."""

    pair: Pair
    sample: Sample
    traps: Traps
    metrics: str

    @property
    def collator(self):
        return Collator(self.pair.collator_state)

    @property
    def model(self) -> Path:
        return self.pair.store_state / "model.npz"

    def start_training(self):
        return self.pair.store_agent.start("train", self.sample.orders, "--out", self.model, *QUICK)

    def train(self):
        with acting_as(self.pair.store_agent):
            return Agent(self.pair.store_state).train(self.sample.orders, self.model, TrainOptions(trials=1))

    def join(self, name):
        invite = self.pair.directory / f"{name}.invite"
        self.collator.invite(name, invite, Terms(min_matched=DOZEN["min_matched"]))
        return Agent.join(self.pair.directory / name, invite)

    def job(self, id):
        return next(job for job in self.collator.jobs() if job.job == id)

    def ended(self, id):
        wait_for(lambda: self.job(id).finished)
        return self.job(id).refusal or self.job(id).state


@contextmanager
def open_site(folder, sample, traps):
    """Where mounting is allowed, each party's state is on a small disk of its own."""
    metrics = free_address()
    with ExitStack() as stack:
        for name in ("collator", "store"):
            (disk := folder / name).mkdir()
            mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]
            if not subprocess.run(mount, capture_output=True).returncode:
                stack.callback(subprocess.run, ["umount", "--lazy", disk])
        (folder / "tmp").mkdir()
        environment = traps.environment | {"TMPDIR": str(folder / "tmp")}
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            settings = {"metrics_listen": metrics}
            pair = stack.enter_context(
                harness.pair(logs=sample.logs, settings=settings, tap=False, directory=folder, **DOZEN)
            )
        pair.collator.environment |= environment
        pair.store_agent.environment |= environment
        yield Site(pair, sample, traps, metrics)


@pytest.fixture(scope="session")
def dozen(tmp_path_factory):
    return harness.write_sample(tmp_path_factory.mktemp("dozen"), people=12)


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """Enough people for a collator that runs without test conditions."""
    return harness.write_sample(tmp_path_factory.mktemp("crowd"), people=600)


@pytest.fixture(scope="session")
def trap_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("traps")


@pytest.fixture
def traps(trap_folder):
    yield Traps(trap_folder)
    Traps(trap_folder).release()


@pytest.fixture(scope="package")
def shared_site(tmp_path_factory, dozen, trap_folder):
    with open_site(tmp_path_factory.mktemp("site"), dozen, Traps(trap_folder)) as site:
        site.train()
        site.collator.audit()  # waits for it, or the first test's fault could strike it
        yield site


@pytest.fixture
def site(shared_site, traps):
    """A pair that has trained once. Tests share it, and each finds the server running and idle."""
    yield shared_site
    shared_site.pair.kill_stores()
    for job in shared_site.collator.jobs():
        if not job.finished:
            shared_site.collator.cancel(job.job)
    if not shared_site.pair.server:
        shared_site.pair.start_collator()


@pytest.fixture
def new_site(tmp_path, dozen, traps):
    with open_site(tmp_path, dozen, traps) as site:
        yield site
