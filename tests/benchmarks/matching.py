"""Blind matching through a real pair on this machine, against one bare loop over the same library."""

import argparse
import os
import tempfile
import time
from pathlib import Path

from collator_service import Collator
from collator_service.partners.matches import Matches
from collator_service.partners.registry import Registry
from shared import harness
from shared.progress import silent
from shared.wire import hashing
from shared.wire.limits import PAGE_POINTS
from store_agent import Agent
from store_agent.partnership import joining, matching


def bare_loop(pages=3):
    key, identifiers = os.urandom(32), [os.urandom(32) for _ in range(PAGE_POINTS)]
    start = time.perf_counter()
    for _ in range(pages):
        blinds, points = hashing.blind(identifiers)
        hashing.unblind(blinds, hashing.evaluate(key, points), hashing.public_key(key))
    return pages * PAGE_POINTS / (time.perf_counter() - start)


def through_a_pair(people):
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder) / "logs.csv"
        logs.write_text("user_id,host\n" + "".join(f"p{n}@example.com,example.net\n" for n in range(people)))
        with harness.pair(logs=logs, clock=False, tap=False) as pair:
            time.sleep(3)  # the server is loading its solver
            state = Agent(pair.store_state).state
            cache = Matches(Registry(Collator(pair.collator_state).state).named("store").folder)
            with joining.connected(state) as (client, _):
                start = time.perf_counter()
                assert matching.answer_questions(state, client, silent) == 0
                cache.serials_of(b"")  # indexes the new hashes, as the job would
                return people / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    people = 20_000 if parser.parse_args().quick else 100_000
    ours, bare = through_a_pair(people), bare_loop()
    print("| people | through the pair | one bare loop | ratio |\n|---|---|---|---|")
    print(f"| {people:,} | {ours:,.0f} a second | {bare:,.0f} a second | {ours / bare:.2f} |")


if __name__ == "__main__":
    main()
