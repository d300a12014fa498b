"""A file's bytes as lines of text."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shared.decoding import reading_of
from shared.errors import InputError, LimitError
from shared.tables.formats.rows import path_literal
from shared.tables.inputs import File
from shared.tables.limits import MAX_LINE, SAMPLE_BYTES, TOO_LONG

_BLOCK = 32_768
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Text:
    """A file with its encoding, which the operator named or which was `guessed`."""

    file: File
    encoding: str
    guessed: bool
    has_option: bool = True
    """Whether --encoding applies to this file."""
    _line_count: int = 0

    @classmethod
    def of(cls, file: File, encoding: str | None, has_option: bool) -> Text:
        """Take the named encoding, or else the one that the start of the file shows."""
        if not encoding:
            return cls(file, "utf-8", True, has_option)._judged(_whole_characters(file.head(SAMPLE_BYTES)))
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"--encoding {encoding} is not known. Try a name such as cp1250.") from None
        return cls(file, codecs.lookup(encoding).name, guessed=False)

    @classmethod
    def written(cls, path: Path, texts: Iterable[str]) -> Text:
        """Write a new file in UTF-8. Bytes that were no text stay as they were."""
        with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.writelines(texts)
        return cls(File(path, gzipped=False), "utf-8", guessed=False)

    @property
    def is_utf8(self) -> bool:
        """Whether DuckDB can read the file in place."""
        return self.encoding in ("utf-8", "utf-8-sig")

    def judged_whole(self) -> Text:
        """Guess again from the first part that is not ASCII, where UTF-8 and Windows-1252 differ."""
        if self.guessed and self.is_utf8:
            with self.file.open() as (content, _):
                while block := content.read(SAMPLE_BYTES):
                    if not block.isascii():
                        return self._judged(block + content.readline(MAX_LINE))
        return self

    def blocks(self, report: Callable[[float], None] = lambda done: None) -> Iterator[str]:
        """Runs of whole lines, each ended by a line feed. Bytes that are no text become lone surrogates."""
        size = self.file.path.stat().st_size
        with (
            self.file.open() as (content, stored),
            io.TextIOWrapper(content, self.encoding, errors="surrogateescape") as text,
        ):
            try:
                while block := text.read(_BLOCK):
                    block += (rest := text.readline(MAX_LINE))
                    if len(rest) == MAX_LINE:
                        raise LimitError(TOO_LONG)
                    report(stored.tell() / size)
                    yield block.replace("\ufeff", "").removesuffix("\n") + "\n"
            except UnicodeError:
                raise self._unreadable() from None

    def lines(self) -> Iterator[str]:
        """The lines of `blocks`, one by one."""
        return (line for block in self.blocks() for line in io.StringIO(block))

    def count_lines(self, report: Callable[[float], None] = lambda done: None) -> int:
        """Count the lines by reading the whole file, once."""
        if not self._line_count:
            count, last = 0, b"\n"
            for chunk in self.file.chunks(report):
                count, last = count + int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10)), chunk[-1:]
            self._line_count = count + (last != b"\n")
        return self._line_count

    def sql(self, columns: int, dialect: str) -> str:
        """DuckDB's reader with nothing left to its guesses. Columns are named c0, c1 and so on."""
        names = ", ".join(f"c{column}: 'VARCHAR'" for column in range(columns))
        return (
            f"read_csv({path_literal(self.file.path)}, auto_detect = false, header = false, "
            f"hive_partitioning = false, compression = '{'gzip' if self.file.gzipped else 'none'}', "
            f"max_line_size = {MAX_LINE}, buffer_size = {4 * MAX_LINE}, columns = {{{names}}}, {dialect})"
        )

    def _judged(self, sample: bytes) -> Text:
        if (best := reading_of(sample)) is None:
            raise self._unreadable()
        name = "utf_8" if "utf_8" in best.could_be_from_charset else best.encoding
        return replace(self, encoding=codecs.lookup(name).name)

    def _unreadable(self) -> InputError:
        advice = "save it as UTF-8" + (", or name its encoding with --encoding" if self.has_option else "")
        names = "UTF-8, UTF-16 or Windows-1252" if self.guessed else self.encoding
        return InputError(f"It is not text in {names}, nor Parquet or xlsx. Check the file, and {advice}.")


def is_undecoded(text: str) -> bool:
    """Whether text from `Text.blocks` holds bytes that could not be decoded."""
    return not text.isascii() and bool(_SURROGATE.search(text))


def _whole_characters(head: bytes) -> bytes:
    """Two low bytes end a character in all three encodings."""
    ends = range(len(head), 0, -2) if len(head) == SAMPLE_BYTES else ()
    return next((head[:end] for end in ends if head[end - 2 : end].isascii()), head)
