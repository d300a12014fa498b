"""SIGKILL at random moments. A round strikes one command a few times, lets it end, and checks the state."""

import shutil
import subprocess
import time
from collections import Counter

from collator_service import Collator
from shared import harness
from shared.cli.console import say
from shared.harness.processes import finish
from store_agent import Agent
from tests.operation.faults import (
    QUICK,
    damaged_databases,
    draws,
    factors,
    leftovers,
    wait_for,
)

MAX_IN_A_ROUND = 10
NEWCOMERS = 3
HOST_ROWS = 16
"""For each person of a sample."""


class Kills:
    def __init__(self, pair, sample, rng, train_here):
        self.pair, self.rng, self.collator = pair, rng, Collator(pair.collator_state)
        self.model = pair.directory / "model.npz"
        self.train = ("train", sample.orders, "--out", self.model, *QUICK)
        self.train_here = lambda: train_here(pair.store_agent, sample.orders, self.model)
        self.landed, self.seconds, self.looks = Counter(), {}, 1
        self.people, self.edition, self.newcomers, self.batches = len(sample.customers), 1, [], 0
        (pair.directory / "tmp").mkdir()
        for party in (pair.collator, pair.store_agent):
            party.environment["TMPDIR"] = str(pair.directory / "tmp")

    def run(self, count):
        Agent(self.pair.store_state).set_allowance(first=10**9)  # a kill forfeits what was spent on a page
        self.train_here()
        self.expected, self.drawn = factors(self.model), draws(self.pair.collator_state)
        rounds = [self.store, self.server] * 2 + [self.ingest, self.forget, self.refresh, self.backup]
        while self.landed.total() < count:
            for round_ in self.rng.sample(rounds, len(rounds)):
                if left := count - self.landed.total():
                    round_(min(left, self.rng.randint(1, MAX_IN_A_ROUND)))
                    self.check()
            say(f"{self.landed.total()} kills so far ...")
        self.pair.advance_clock(days=2)  # a result that nobody fetches is kept for a day
        self.train_here()
        self.collator.backup(self.pair.directory / "backup.zip")
        self.check()
        wait_for(lambda: not leftovers(self.pair.directory))
        return "nothing lost. Kills of " + ", ".join(f"{k}: {n}" for k, n in sorted(self.landed.items()))

    def check(self):
        status, now = self.collator.status(), draws(self.pair.collator_state)
        assert not damaged_databases(self.pair.directory)
        assert (status.people, status.rows["host"]) == (self.people, self.people * HOST_ROWS)
        assert (status.edition.number, status.looks, len(now)) == (self.edition, self.looks, self.people)
        assert all(now.get(person, draw) == draw for person, draw in self.drawn.items()), "drawn twice"
        assert factors(self.model) == self.expected
        self.drawn = now

    def store(self, kills):
        Agent(self.pair.store_state).rotate_key()  # so that there is matching to interrupt
        self.strike(self.pair.store_agent, self.train, kills)

    def server(self, kills):
        """One `train` has to outlast them all."""
        Agent(self.pair.store_state).rotate_key()
        training = self.pair.store_agent.start(*self.train)
        while (line := training.stderr.readline()) and not line.startswith("Reading"):
            pass
        for _ in range(kills):
            if ends_within(training, self.rng.uniform(0, self.seconds.get("train", 3))):
                break
            self.pair.kill_collator()
            self.landed["the server during `train`"] += 1
            self.pair.start_collator()
        wait_for(lambda: training.poll() is not None)
        finish(training)

    def ingest(self, kills):
        self.batches += 1
        sample = harness.write_sample(self.pair.directory / "new", NEWCOMERS, seed=self.batches)
        sample.logs.write_text(sample.logs.read_text().replace("customer0", f"batch{self.batches}-"))
        self.strike(self.pair.collator, ("ingest", sample.logs), kills)
        self.newcomers += [
            person.replace("customer0", f"batch{self.batches}-") for person in sample.customers
        ]
        self.people += NEWCOMERS

    def forget(self, kills):
        if self.newcomers:
            self.strike(self.pair.collator, ("forget", *self.newcomers), kills)
            self.people -= len(self.newcomers)
            self.newcomers = []

    def refresh(self, kills):
        """A killed try may have built an edition. The next replaces it unseen, so they make one look."""
        self.pair.advance_clock(days=1)
        self.strike(self.pair.collator, ("refresh",), kills)
        built = self.collator.status().edition.number - self.edition
        assert 1 <= built <= kills + 1
        self.edition, self.looks = self.edition + built, self.looks + 1
        self.drawn = draws(self.pair.collator_state)
        self.train_here()
        self.expected = factors(self.model)

    def backup(self, kills):
        self.strike(self.pair.collator, ("backup", "--out", self.pair.directory / "backup.zip"), kills)
        Collator.restore(
            trial := self.pair.directory.with_name("restored"), self.pair.directory / "backup.zip"
        )
        assert Collator(trial).status().people == self.people
        shutil.rmtree(trial)

    def strike(self, party, arguments, kills):
        """Kill the command within the last two thirds of its usual time, since it starts by loading code."""
        name = arguments[0]
        for number in range(kills + 1):
            start, process = time.monotonic(), party.start(*arguments)
            if number == kills:
                wait_for(lambda process=process: process.poll() is not None)
            if ends_within(process, self.seconds.get(name, 2) * self.rng.uniform(1 / 3, 1)):
                finish(process)
                self.seconds[name] = time.monotonic() - start
                return
            process.kill()
            process.communicate()
            self.landed[f"`{name}`"] += 1
            assert factors(self.model) == self.expected


def ends_within(process, seconds):
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
