"""A job's progress, as a file of two-byte steps that its worker appends to and the server reads.

A store is sent every step in order, so what it sees does not depend on when it happened to look.
"""

from pathlib import Path

from shared.wire.codes import Stage

Step = tuple[Stage, int]

PERCENT_STEP = 5
_STAGES = list(Stage)


class StepWriter:
    """A `Progress` for the stages of the contract."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last = b""
        path.touch(mode=0o600)
        path.write_bytes(b"")

    def __call__(self, stage: str, done: float) -> None:
        step = bytes([_STAGES.index(Stage(stage)), int(done * 100) // PERCENT_STEP * PERCENT_STEP])
        if step != self._last:
            with self._path.open("ab") as file:
                file.write(step)
            self._last = step


def read_steps(path: Path) -> list[Step]:
    """Every step that a job has reached, in order."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        content = b""
    written = zip(content[::2], content[1::2], strict=False)
    return [(Stage.QUEUED, 0), *((_STAGES[stage], percent) for stage, percent in written)]
