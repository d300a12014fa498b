"""What the operator pointed at, as a list of single files and tables."""

import gzip
import io
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol, cast

from shared.errors import InputError

_ARROW_STREAM = "__arrow_c_stream__"
_NOT_TABLES = frozenset({".crc", ".md", ".md5", ".sha256", ".pdf", ".png", ".jpg", ".html", ".npz"})


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Input = Path | Frame
type Inputs = str | os.PathLike[str] | Frame | Iterable[str | os.PathLike[str] | Frame]


def expand(inputs: Inputs, besides: Sequence[Input] = ()) -> list[Input]:
    """Each file once, a folder's files in order of name and without `besides`, and tables as they are."""
    found: dict[object, Input] = {}
    others = {path.resolve() for path in besides if isinstance(path, Path)}
    is_several = isinstance(inputs, list | tuple | set | Iterator) and not hasattr(inputs, _ARROW_STREAM)
    for given in cast(Iterable[object], inputs) if is_several else [inputs]:
        if isinstance(given, str | os.PathLike):
            for path in _files(Path(given), others):
                found.setdefault(path.resolve(), path)
        elif hasattr(given, _ARROW_STREAM):
            found[id(given)] = cast(Frame, given)
        else:
            raise InputError(f"A {type(given).__name__} is not a path, nor a pandas, Polars or Arrow table.")
    if not found:
        raise InputError("No file was given.")
    return list(found.values())


def label_of(given: Input) -> str:
    """What messages call a file or table."""
    return str(given) if isinstance(given, Path) else "the table"


def _files(path: Path, others: set[Path]) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    if files := [file for file in _walk(path, frozenset()) if file.resolve() not in others]:
        return files
    raise InputError(f"The folder {path} holds no tables.")


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        name = path.name.lower()
        if name.startswith((".", "~$", "readme", "__macosx", "_success", "thumbs.db", "desktop.ini")):
            continue
        if path.is_dir():
            yield from _walk(path, above | {real})
        elif path.suffix.lower() not in _NOT_TABLES:
            yield path


@dataclass(frozen=True)
class File:
    """A file under a name of our own, which DuckDB cannot take for a pattern or a URL."""

    path: Path
    gzipped: bool

    @classmethod
    def at(cls, given: Path, alias: Path) -> File:
        """Link `alias` to a file, or copy a pipe there."""
        if given.is_file():
            alias.symlink_to(given.resolve())
        else:  # a pipe can be read only once
            with given.open("rb") as pipe, alias.open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        with (given if given.is_file() else alias).open("rb") as file:
            return cls(alias, file.read(2) == b"\x1f\x8b")

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], io.BufferedReader]]:
        """The file's content, and the file on disk, whose position shows how far reading has come."""
        with self.path.open("rb") as stored:
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stored) if self.gzipped else stored), stored
            except EOFError, gzip.BadGzipFile, zlib.error:
                raise InputError("Its gzip data is damaged or cut short. Copy it again.") from None

    def head(self, size: int) -> bytes:
        """The first bytes of the content."""
        with self.open() as (content, _):
            return content.read(size)

    def chunks(self, report: Callable[[float], None] = lambda done: None) -> Iterator[bytes]:
        """All of the content. Reading a gzip file to its end verifies its checksums."""
        size = self.path.stat().st_size
        with self.open() as (content, stored):
            while chunk := content.read(1 << 20):
                report(stored.tell() / size)
                yield chunk

    def unpacked(self) -> Path:
        """A path for formats that are not read from start to end."""
        if not self.gzipped:
            return self.path
        path = self.path.with_suffix(".unpacked")
        with path.open("wb") as copy:
            copy.writelines(self.chunks())
        return path
