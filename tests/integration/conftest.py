import pytest

from shared import harness


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return harness.write_sample(tmp_path_factory.mktemp("sample"), people=60)


@pytest.fixture(scope="module")
def pair(sample):
    """One pair for a whole file of tests."""
    with harness.pair(
        logs=sample.logs, min_matched=20, least_cohort=10, directory=sample.logs.parent
    ) as running:
        yield running


@pytest.fixture
def baskets(sample):
    return {customer: [n % 5, 5 + n % 3] for n, customer in enumerate(sample.customers)}


@pytest.fixture
def new_store(pair, request):
    """Joins one more store in this process, which is quicker than two commands."""
    from collator_service import Collator, Terms
    from store_agent import Agent

    def join(**terms):
        name = (
            f"store {len(Collator(pair.collator_state).status().partners)} "
            f"{len(list(pair.directory.iterdir()))}"
        )
        invite = pair.directory / f"{name}.json"
        Collator(pair.collator_state).invite(name, invite, Terms(**{"min_matched": 20} | terms))
        agent = Agent.join(pair.directory / name, invite, accept_shared_salt=True)
        agent.name = name
        return agent

    return join
