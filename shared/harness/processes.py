"""One party's command line, run as real processes."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

from shared.conditions import Conditions
from shared.errors import SidelightError


class CommandError(SidelightError):
    """A command exited with a status other than 0."""

    def __init__(self, result: subprocess.CompletedProcess[str]) -> None:
        command, status = " ".join(result.args[:2]), result.returncode
        ending = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
        super().__init__(f"`{command}` {ending}.\n{result.stderr or ''}".strip())
        self.result = result


@dataclass
class Party:
    """One party's command. Call it with the arguments; `--state` is implied."""

    command: str
    state: Path
    conditions: Conditions
    environment: dict[str, str] = field(default_factory=dict)
    """Added to each process's, for `SIDELIGHT_` settings."""
    _started: list[subprocess.Popen[str]] = field(default_factory=list, repr=False)

    def __call__(self, *arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        return finish(self.start(*arguments), check=check)

    def json(self, *arguments: object) -> Any:
        """Run a command with `--json`, and parse its result."""
        return json.loads(self(*arguments, "--json").stdout)

    def start(
        self, *arguments: object, stderr: int | IO[str] | None = subprocess.PIPE, tap: Path | None = None
    ) -> subprocess.Popen[str]:
        """Start a command and return at once."""
        plan = {"command": self.command, "parent": os.getpid(), "conditions": asdict(self.conditions)}
        launch = "shared.harness.launch", json.dumps(plan | {"tap": tap}, default=str)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SIDELIGHT_")}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", *launch, *map(str, arguments)],
            env=inherited | {"SIDELIGHT_STATE": str(self.state)} | self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
        process.args = [self.command, *map(str, arguments)]  # what a failing test should show
        self._started.append(process)
        return process

    def kill(self) -> None:
        """SIGKILL every running command of this party."""
        for process in self._started:
            process.kill()
            process.wait()

    def close(self) -> None:
        """Kill every command, and drop its unread output. That ends only when its workers have ended too."""
        self.kill()
        for process in self._started:
            with suppress(ValueError):  # the test has read and closed it
                process.communicate()
        self._started.clear()


def finish(process: subprocess.Popen[str], *, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Wait for a started command."""
    stdout, stderr = process.communicate()
    result = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
    if check and result.returncode:
        raise CommandError(result)
    return result
