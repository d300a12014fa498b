"""Reads the lists of IDs that commands take."""

import os
import re
import sys
from pathlib import Path

from shared.decoding import reading_of
from shared.errors import InputError

_ONE_CELL = re.compile(r'(?:"((?:[^"]|"")*)"|([^,;\t]*))[,;]*')


def read_ids(source: list[str] | Path) -> dict[int, str]:
    """Each ID by its line, or by its position among a command's arguments, counted from 1.

    `source` is a file of one column, or the arguments. The argument `-` stands for standard input, which
    keeps the IDs out of the shell's history.
    """
    if isinstance(source, Path):
        return _column(source.read_bytes(), str(source))
    if any(map(os.path.isfile, source)):  # its name would be erased, and the people in it kept
        raise InputError("One of the IDs is the name of a file. To read IDs from a file, write `- < FILE`.")
    if source != ["-"]:
        return dict(enumerate(source, 1))
    if not (ids := _column(sys.stdin.buffer.read(), "Standard input")):
        raise InputError("Standard input holds no ID. Give text, with one ID a line.")
    return ids


def _column(content: bytes, label: str) -> dict[int, str]:
    if (text := reading_of(content)) is None:
        raise InputError(f"{label} is not a text file. Save it as UTF-8, with one ID a line.")
    ids = {}
    for number, line in enumerate(map(str.strip, str(text).splitlines()), 1):
        # A table read as a list would match nothing, so an erasure or a deny list would fail in silence.
        if (cell := _ONE_CELL.fullmatch(line)) is None:
            raise InputError(
                f"{label} has more than one column, on line {number}. Give one ID a line, in double quotes "
                "if it has a comma, a semicolon or a tab."
            )
        if found := cell[2] if cell[1] is None else cell[1].replace('""', '"'):
            ids[number] = found
    return ids
