"""Every stored sample still opens and works, an upgrade bears a crash, and a newer format is refused."""

import itertools
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from collator_service import Collator
from collator_service.partners.cap import Cap
from collator_service.partners.registry import Registry
from shared import harness
from shared.errors import StateError
from shared.recipe.hyperparameters import Settings
from shared.storage import sqlite
from shared.storage.files import locked
from shared.wire import certificates
from store_agent import Agent, load_model
from tests.operation.faults import draws, free_address
from tests.operation.formats.make_sample import OPTIONS, TODAYS, facts, in_the_samples_time

FIRST = TODAYS.with_name("test-only-1-1-1.zip")


def unpack(sample, folder):
    with zipfile.ZipFile(sample) as archive:
        archive.extractall(folder)
    return folder


def assert_whole(folder, sample):
    found, stored = facts(folder), json.loads((folder / "facts.json").read_text())
    if sample == FIRST:  # its fine cohorts are withdrawn, and their epsilon still counts
        stored |= {"draws": {}, "edition": [1, 0, 8]}
    assert found == stored


@pytest.fixture
def first(tmp_path):
    with in_the_samples_time(unpack(FIRST, tmp_path)):
        yield tmp_path


@pytest.mark.parametrize("sample", sorted(TODAYS.parent.glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_pair_carries_on_where_it_stopped(sample, tmp_path, monkeypatch):
    folder = unpack(sample, tmp_path)
    monkeypatch.setenv("SIDELIGHT_ADDRESS", address := free_address())
    monkeypatch.setenv("SIDELIGHT_COLLATOR_ADDRESS", address)
    with in_the_samples_time(folder):
        assert_whole(folder, sample)
        collator, agent = Collator(folder / "collator"), Agent(folder / "store")
        key = certificates.load_key(agent.state.partnership().credential.key)
        assert key.private_numbers().private_value < 100
        assert (
            Settings.from_dict(named := agent.state.recall("tuned")["settings"]).confidence
            == named["confidence"]
        )

        collator.ingest([harness.write_sample(folder / "later", people=13).logs])
        assert collator.status().people == 12  # one is new, and one stays erased
        with collator.serving():
            done = agent.train(folder / "orders.csv", folder / "model.npz", OPTIONS)
        assert (done.customers, done.matched, done.asked) == (11, 10, 1)  # the cached matches were used

        drawn = draws(folder / "collator")
        assert Collator.restore(folder / "collator", folder / "backup.zip").kept_draws
        collator.ingest([folder / "later/logs.csv"])
        assert sorted(draws(folder / "collator").values()) == sorted(drawn.values())


def test_the_first_formats_cap_and_allowance_follow_what_the_pair_has_done(first):
    state = Collator(first / "collator").state
    assert Cap(state, Registry(state).named("test-only store")).usage().limit == 12 * 1.5
    allowance = Agent(first / "store").status(offline=True).allowance
    assert (allowance.first, allowance.monthly, allowance.left) == (12, 1, 1)


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [({"first": 5000}, (5000, 150)), ({"monthly": 0}, (12, 0)), ({"first": 3, "monthly": 20}, (3, 20))],
)
def test_an_allowance_that_the_operator_set_is_kept(first, chosen, expected):
    with sqlite.transaction(first / "store/agent.db", write=True) as db:
        db.execute("INSERT INTO facts VALUES ('chosen_allowance', ?)", (json.dumps(chosen),))
    allowance = Agent(first / "store").status(offline=True).allowance
    assert (allowance.first, allowance.monthly) == expected


def test_a_result_of_the_first_format_is_never_served(first):
    (partner,) = (first / "collator/partners").iterdir()
    (job := partner / json.loads((first / "facts.json").read_text())["job"][0]).mkdir()
    (job / "result").write_bytes(b"made from fine cohorts")
    Collator(first / "collator")
    assert not job.exists()


@pytest.mark.parametrize("damaged", [None, "registry.db", "editions.db", "logs/logs.sqlite", "everything"])
def test_a_backup_of_the_first_format_restores_into_a_state_of_that_format(first, damaged):
    state = first / "collator"
    if damaged == "everything":
        shutil.rmtree(state)
    elif damaged:
        (state / damaged).write_bytes(b"damaged" * 1000)
    Collator.restore(state, first / "backup.zip")
    status = Collator(state).status()
    assert (status.people, status.erased_identifiers, status.partners[0].matched) == (11, 1, 12)
    assert not any(
        tuple(drawn) in draws(state).values()
        for drawn in json.loads((first / "facts.json").read_text())["draws"].values()
    )


class Crash(BaseException):
    pass


def test_an_upgrade_that_is_cut_off_after_any_step_ends_whole(tmp_path):
    migrate = sqlite.migrate
    for steps in itertools.count(1):
        folder, left = unpack(FIRST, tmp_path / str(steps)), iter(range(steps - 1))

        def crashing(path, migrations, left=left):
            def step(db, version):
                migrations[version](db)
                if next(left, None) is None:
                    raise Crash(path)

            migrate(path, {version: lambda db, v=version: step(db, v) for version in migrations})

        with in_the_samples_time(folder):
            try:
                with pytest.MonkeyPatch.context() as patch:
                    patch.setattr(sqlite, "migrate", crashing)
                    Collator(folder / "collator"), Agent(folder / "store")
                break
            except Crash as crash:
                party = Path(crash.args[0]).relative_to(folder).parts[0]
            assert json.loads((folder / party / "format.json").read_text())["version"] > 1, (
                "shuts out the old release"
            )
            assert_whole(folder, FIRST)
    assert steps > 4


@pytest.mark.parametrize(
    ("open_state", "lock"), [(Collator, "collator/server.lock"), (Agent, "store/collator.lock")]
)
def test_a_state_is_not_upgraded_under_an_older_release_that_is_running(first, open_state, lock):
    state = (first / lock).parent
    with locked(first / lock), pytest.raises(StateError, match="An older `"):
        open_state(state)
    assert json.loads((state / "format.json").read_text())["version"] == 1


@pytest.mark.parametrize(("name", "open_state"), [("collator", Collator), ("store", Agent)])
def test_a_newer_state_is_refused(tmp_path, name, open_state):
    stamp = unpack(FIRST, tmp_path) / name / "format.json"
    stamp.write_text(json.dumps(json.loads(stamp.read_text()) | {"version": 99}))
    with pytest.raises(StateError, match=r"format version 99, and this Sidelight reads up to \d+\. Upgrade"):
        open_state(stamp.parent)


def test_a_newer_model_is_refused(tmp_path):
    with np.load(unpack(FIRST, tmp_path) / "model.npz") as arrays:
        np.savez(tmp_path / "newer.npz", **{**arrays, "format_version": 99})
    with pytest.raises(StateError, match=r"format version 99, and this Sidelight reads up to \d+\. Upgrade"):
        load_model(tmp_path / "newer.npz")
