"""What an upload's header may ask for under which terms, and how settings bear a peer of another age."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from collator_service import Release, Terms, inbound
from collator_service.logs.terms.hosts import public_hosts
from collator_service.refusals import RefuseError
from shared.errors import InputError
from shared.recipe.hyperparameters import RANGES, Settings
from shared.recipe.options import Method, TrainOptions
from shared.wire import collator_pb2 as pb
from shared.wire import limits
from shared.wire.hashing import site_digest
from shared.wire.settings import NUMBERS, settings_to_wire
from store_agent.partnership import fitting, outbound
from store_agent.partnership import inbound as at_store

EXACT, CONSENTING = Terms(release=Release.EXACT), Terms(release=Release.EXACT, allow_sites=True)
FROM_A_NEWER_PEER = [*settings_to_wire({"confidence": 2.0}), pb.Setting(name=4711, value=1e9)]


def header(options=TrainOptions(factors=8), **asked):
    purchases = csr_array(np.eye(2, dtype=np.float32))
    return outbound.header(
        bytes(16), b"", purchases, options, settings=None, settings_edition=0, placebo=False, **asked
    )


def test_no_two_settings_share_a_number():
    assert len(set(NUMBERS.values())) == len(RANGES) <= limits.MAX_SETTINGS


def test_both_parties_skip_an_unknown_setting_and_default_a_missing_one():
    asked = header()
    asked.settings.extend(FROM_A_NEWER_PEER)
    done = pb.JobStatus(stage=pb.STAGE_DONE, outcome=pb.Outcome(settings=FROM_A_NEWER_PEER))
    assert inbound.request(asked, EXACT).settings == Settings(confidence=2.0)
    assert at_store.status(at_store.reply(done), 2).settings == Settings(confidence=2.0)


def test_a_cut_is_sent_and_honoured_under_exact_only():
    assert [outbound.cut_time(7300.5, release) for release in (Release.EXACT, Release.COHORT)] == [7200, None]
    assert [inbound.request(header(before=0), terms).before for terms in (EXACT, Terms())] == [0, None]
    assert inbound.request(header(), EXACT).before is None


def test_sites_travel_as_digests():
    sites = [f"site{n}.example.com" for n in range(limits.MAX_SITES)]
    asked = header(sites=sites)
    asked.settings.extend(settings_to_wire(Settings().to_dict()))
    assert b"example" not in asked.SerializeToString()
    assert inbound.request(asked, CONSENTING).sites == tuple(map(site_digest, sites))


@pytest.mark.parametrize(
    ("asked", "terms", "refusal"),
    [
        (header(sites=["a.example"]), Terms(), "sites_not_allowed"),
        (header(sites=["a.example"]), EXACT, "sites_not_allowed"),
        (header(sites=[f"{n}.example" for n in range(limits.MAX_SITES + 1)]), CONSENTING, "max_sites"),
        (header(sites=["a.example"] * 2), CONSENTING, "malformed"),
        (header(TrainOptions(Method.IMPUTE, factors=8), sites=["a.example"]), CONSENTING, "malformed"),
    ],
)
def test_sites_are_refused_with_the_reason(asked, terms, refusal):
    with pytest.raises(RefuseError, match=refusal):
        inbound.request(asked, terms)


def test_no_consent_to_sites_can_be_given_under_cohort():
    with pytest.raises(InputError, match="needs --release exact"):
        Terms(allow_sites=True)


@pytest.mark.parametrize(
    "site", ["HTTPS://WWW.News.Example.com/a?b", "news.example.com.", "straße.example.de"]
)
def test_the_store_spells_a_site_as_the_collator_does(site):
    assert fitting._hosts([site], TrainOptions()) == public_hosts([site])
