import threading
import time

import pytest

from store_agent.evaluation.study import run_concurrently


def test_both_sides_work_at_once_and_only_one_reports_at_a_time():
    both, shown = threading.Barrier(2, timeout=60), []

    def ours(progress):
        progress("early", 0)
        both.wait()
        while not shown:
            progress("late", 1)
            time.sleep(0.001)
        return "ours"

    def theirs():
        both.wait()
        return "theirs"

    assert run_concurrently(theirs, ours, lambda stage, done: shown.append(stage)) == ("theirs", "ours")
    assert shown == ["late"]


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_at_the_collator_ends_the_stores_work(failure):
    finished = []

    def ours(progress):
        for _ in range(6000):
            progress("working", 0)
            time.sleep(0.01)
        finished.append(True)

    def theirs():
        raise failure

    with pytest.raises(failure):
        run_concurrently(theirs, ours)
    assert not finished
