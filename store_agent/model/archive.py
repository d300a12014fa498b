"""Named arrays in an uncompressed `.npz`, read without trusting the file."""

import math
import tokenize
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from shared.errors import StateError
from shared.files import replacing

FORMAT_VERSION = 1

# What zipfile, and NumPy's header parser, raise on bytes that are not what they claim to be.
_MALFORMED = (
    zipfile.BadZipFile,
    tokenize.TokenError,
    ArithmeticError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)


def read_arrays(path: Path, names: Iterable[str]) -> dict[str, NDArray[Any]]:
    """The named arrays, each checked against its CRC. None can take more memory than the file's size.

    They are copied, not mapped: a server must outlive someone writing over its file.
    """
    if not path.is_file():
        raise StateError(f"There is no model file at {path}. Make one with `store-agent train`.")
    with path.open("rb") as file:
        size = file.seek(0, 2)
        try:
            with zipfile.ZipFile(file) as archive:
                _check_version(path, _read_array(archive, "format_version", size))
                return {name: _read_array(archive, name, size) for name in names}
        except KeyError:
            raise damaged(path, "an array is missing") from None
        except _MALFORMED:
            raise damaged(path, "it is not a whole, uncompressed .npz archive") from None


def damaged(path: Path, cause: str) -> StateError:
    return StateError(f"{path} is damaged or is not a Sidelight model: {cause}. Restore it, or train again.")


def _check_version(path: Path, version: NDArray[Any]) -> None:
    if version.shape != () or version.dtype.kind != "i" or version < 1:
        raise damaged(path, "it has no valid format version")
    if version > FORMAT_VERSION:
        raise StateError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Sidelight on this machine."
        )


def _read_array(archive: zipfile.ZipFile, name: str, file_size: int) -> NDArray[Any]:
    entry = archive.getinfo(f"{name}.npy")
    if entry.compress_type != zipfile.ZIP_STORED or entry.file_size > file_size:
        raise ValueError
    with archive.open(entry) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError
        shape, _, dtype = npy.read_array_header_1_0(member)
        if not dtype.itemsize or member.tell() + math.prod(shape) * dtype.itemsize != entry.file_size:
            raise ValueError
        member.seek(0)
        return np.asarray(npy.read_array(member, allow_pickle=False), order="C")
