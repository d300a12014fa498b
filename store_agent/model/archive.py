"""Named arrays in an uncompressed `.npz`, read without trusting the file."""

import io
import mmap
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from shared.errors import StateError
from shared.storage.files import replacing

FORMAT_VERSION = 1

_ALIGNMENT = 64
_LONGEST_HEADER = 4096
_NAME_AND_EXTRA_LENGTHS = struct.Struct("<26xHH")  # a ZIP member's local header
_ZIP64_EXTRA = 20
_PADDING_EXTRA = struct.Struct("<HH")
_PADDING_ID = 0xD935

# What zipfile, and NumPy's header parser, raise on bytes that are not what they claim to be.
_MALFORMED = (
    zipfile.BadZipFile,
    tokenize.TokenError,
    struct.error,
    ArithmeticError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """As `numpy.savez`, but with each array at an aligned offset, so that it can be used where it lies."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {"format_version": FORMAT_VERSION, **arrays}.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            header = _NAME_AND_EXTRA_LENGTHS.size + len(entry.filename) + _PADDING_EXTRA.size + _ZIP64_EXTRA
            padding = -(file.tell() + header) % _ALIGNMENT
            entry.extra = _PADDING_EXTRA.pack(_PADDING_ID, padding) + bytes(padding)
            with archive.open(entry, "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)


def read_arrays(path: Path, names: Iterable[str], *, mapped: bool) -> dict[str, NDArray[Any]]:
    """The named arrays, each checked against its CRC. They are views of the file's bytes."""
    if not path.is_file():
        raise StateError(f"There is no model file at {path}. Make one with `store-agent train`.")
    with path.open("rb") as file:
        try:
            if mapped:
                content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
            else:
                content = np.fromfile(file, np.uint8)
            with zipfile.ZipFile(file) as archive:
                _check_version(path, _view(content, archive, "format_version"))
                return {name: _view(content, archive, name) for name in names}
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


def _view(content: NDArray[np.uint8], archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    entry = archive.getinfo(f"{name}.npy")
    lengths = _NAME_AND_EXTRA_LENGTHS.unpack_from(content.data, entry.header_offset)
    stored = content[entry.header_offset + _NAME_AND_EXTRA_LENGTHS.size + sum(lengths) :][: entry.file_size]
    if entry.compress_type != zipfile.ZIP_STORED or zlib.crc32(stored.data) != entry.CRC:
        raise ValueError
    header = io.BytesIO(stored[:_LONGEST_HEADER].tobytes())
    if npy.read_magic(header) != (1, 0):
        raise ValueError
    shape, by_column, dtype = npy.read_array_header_1_0(header)
    # frombuffer refuses Python objects, and reshape a shape that the bytes do not fill.
    array = np.frombuffer(stored.data, dtype, offset=header.tell()).reshape(
        shape, order="F" if by_column else "C"
    )
    return np.require(array, requirements=["C", "A"])
