"""SIGKILL at random moments while a live model is changed, and while old state is upgraded."""

import multiprocessing
import shutil
import time
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from collator_service import Collator
from shared import harness
from shared.conditions import now
from shared.recipe.options import TrainOptions
from shared.storage.state_dir import UNFINISHED
from shared.utc import format_utc
from store_agent import Agent, load_model, recommend, rollback, update
from store_agent.forget import forget
from store_agent.publishing import ModelFile
from store_agent.training import train
from tests.operation.faults import damaged_databases, leftovers
from tests.operation.formats.make_sample import TODAYS, facts, in_the_samples_time

# The code is loaded once, so that the kills land in the work and not in the imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__])


class Killer:
    """Runs work in another process. After its first run, it is killed within the time that it last took."""

    def __init__(self, rng):
        self.rng, self.seconds, self.landed = rng, {}, Counter()

    def kills(self, name, work):
        process = PROCESSES.Process(target=work)
        process.start()
        start = time.monotonic()
        process.join(self.rng.uniform(0.3, 1.2) * self.seconds[name] if name in self.seconds else None)
        process.kill()
        process.join()
        assert process.exitcode in (0, -9), f"{name} failed"
        if process.exitcode:
            self.landed[name] += 1
        else:
            self.seconds[name] = time.monotonic() - start
        return bool(process.exitcode)

    def __str__(self):
        return "Kills of " + ", ".join(f"{name}: {count}" for name, count in sorted(self.landed.items()))


def changes(count, rng):
    """The file is always the old model or the new one, and nobody who was erased is in any file."""
    with TemporaryDirectory(prefix="soak-") as name:
        folder, killer, erased = Path(name), Killer(rng), set()
        sample, path, today = harness.write_sample(folder, 600), folder / "model.npz", folder / "today.csv"
        train(sample.orders, path, TrainOptions(trials=1))
        while killer.landed.total() < count:
            before, kept = load_model(path), ModelFile(path).earlier()
            step = rng.choice(["update", "update", "forget", *(["rollback"] if kept else [])])
            if step == "update":
                newcomer, item = f"new{rng.getrandbits(64)}@example.com", before.item_ids[0]
                lines = [f"{customer},{item},{format_utc(now())}" for customer in (newcomer, *erased)]
                today.write_text("\n".join(["customer_id,item_id,timestamp", *lines]))
                killed = killer.kills("`update`", partial(update, path, today))
                allowed = [{*before.customer_keys, newcomer}]
            elif step == "rollback":
                allowed = [set(load_model(file).customer_keys) for file in kept if not file.samefile(path)][
                    :1
                ]
                killed = not allowed or killer.kills("`rollback`", partial(rollback, path))
            else:
                erased.add(customer := rng.choice(sample.customers[1:]))
                if killer.kills("`forget`", partial(forget, None, [customer], path)):
                    forget(None, [customer], path)
                killed, allowed = False, [set(before.customer_keys) - {customer}]
            after = load_model(path)
            assert set(after.customer_keys) in allowed + ([set(before.customer_keys)] if killed else [])
            assert recommend(after, sample.customers[0]).items
            for file in path, *ModelFile(path).earlier():
                assert erased.isdisjoint(load_model(file).customer_keys)
        forget(None, [sample.customers[0]], path)
        assert not leftovers(folder)
    return f"always a whole model, and none of {len(erased)} erased customers came back. {killer}"


def open_state(party, folder, name):
    with in_the_samples_time(folder):
        party(folder / name)


def upgrades(count, rng):
    """State of the oldest format ends as if its upgrade had never been interrupted."""
    with TemporaryDirectory(prefix="soak-") as name, zipfile.ZipFile(min(TODAYS.parent.glob("*.zip"))) as old:
        folder, killer, expected, midway = Path(name, "pair"), Killer(rng), None, 0
        while killer.landed.total() < count:
            old.extractall(folder)
            for party, state in (Collator, "collator"), (Agent, "store"):
                if killer.kills(f"the {state}", partial(open_state, party, folder, state)):
                    midway += (folder / state / UNFINISHED).exists()
            with in_the_samples_time(folder):
                found = facts(folder)
            assert found == (expected := expected or found)
            assert not damaged_databases(folder) and not any(folder.glob(f"*/{UNFINISHED}"))
            shutil.rmtree(folder)
    return f"nothing lost; {midway} left an upgrade half done. {killer}"
