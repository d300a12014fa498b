"""A DuckDB connection with a private folder for whatever does not fit in memory."""

import errno
import itertools
import math
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from shared.arrays import Integers
from shared.progress import Progress, silent
from shared.runtime.resources import Shortage, cores, memory, shortage
from shared.storage.files import scratch_folder

_SECONDS_BETWEEN_REPORTS = 0.2
_SHARE_OF_MEMORY = 0.6
_ERROR_CODES = {Shortage.DISK: errno.ENOSPC, Shortage.MEMORY: errno.ENOMEM, Shortage.FILES: errno.EMFILE}


def literal(text: object) -> str:
    """Text as an SQL string."""
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


class Workspace:
    """Runs DuckDB's queries so that they report progress and can be interrupted."""

    def __init__(self, db: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.db = db
        self.folder = folder
        self._numbers = itertools.count()

    def name(self) -> str:
        """A name for a table, function or file that nothing else here has."""
        return f"scratch_{next(self._numbers)}"

    def run(self, sql: str, progress: Progress = silent, stage: str = "Reading") -> list[tuple[Any, ...]]:
        """Run a statement and fetch its rows."""
        return self.watch(lambda: self.db.execute(sql).fetchall(), progress, stage)

    def watch[Result](self, query: Callable[[], Result], progress: Progress, stage: str) -> Result:
        """Report on a query while it runs. It stops at Ctrl-C, or when `progress` raises."""
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(query)
            try:
                progress(stage, 0.0)
                while not wait([result], _SECONDS_BETWEEN_REPORTS).done:
                    progress(stage, min(max(self.db.query_progress() / 100, 0.0), 1.0))
            finally:
                while not result.done():
                    self.db.interrupt()
                    wait([result], _SECONDS_BETWEEN_REPORTS)
        return result.result()

    def load(self, name: str, columns: Mapping[str, Integers]) -> None:
        """Make a temporary table of NumPy arrays."""
        self.db.register(view := self.name(), columns)
        self.db.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS FROM {view}")
        self.db.unregister(view)


@contextmanager
def workspace(megabytes: float = math.inf, parent: Path | None = None) -> Iterator[Workspace]:
    """Open a workspace that keeps within `megabytes` and within this process's cores and memory.

    Its folder is made in `parent`, or the system's temporary folder, with mode 0700, and removed after.
    """
    with scratch_folder(parent) as folder:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "python_enable_replacements": False,
            "temp_directory": f"{folder}/spill",
            "threads": cores(),
            "memory_limit": f"{min(megabytes, _SHARE_OF_MEMORY * memory() / 1e6):.0f}MB",
        }
        with closing(duckdb.connect(config=config)) as db:
            db.execute(
                "SET TimeZone = 'UTC'; SET enable_progress_bar = true; SET enable_progress_bar_print = false"
            )
            try:
                yield Workspace(db, folder.resolve())
            except duckdb.Error as error:
                if lack := shortage(error):
                    raise OSError(_ERROR_CODES[lack], os.strerror(_ERROR_CODES[lack])) from None
                raise
