"""Named arrays in an `.npz`, read without trusting the file.

NumPy pads every text of an array to the longest. Where that would waste much, the padded array is
compressed for NumPy's users, and we read a JSON copy instead. So we never decompress anything.
"""

import io
import json
import mmap
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from shared.errors import StateError
from shared.runtime.resources import shortage
from shared.storage.files import replacing

FORMAT_VERSION = 2

_JSON_COPY = ".json"
_MAX_PADDING = 3
"""How many times its own length a list of texts may take when it is padded."""
_TEXTS_AT_ONCE = 1024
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


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """As `numpy.savez`, but in one step. An array of objects is a list of texts."""
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):

        def store(name: str, array: NDArray[Any]) -> None:
            """At an aligned offset, so that the array can be used where it lies."""
            entry = zipfile.ZipInfo(f"{name}.npy")
            header = _NAME_AND_EXTRA_LENGTHS.size + len(entry.filename) + _PADDING_EXTRA.size + _ZIP64_EXTRA
            padding = -(file.tell() + header) % _ALIGNMENT
            entry.extra = _PADDING_EXTRA.pack(_PADDING_ID, padding) + bytes(padding)
            with archive.open(entry, "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)

        store("format_version", np.array(FORMAT_VERSION))
        for name, array in arrays.items():
            if array.dtype != object:
                store(name, array)
                continue
            lengths = np.fromiter(map(len, array), np.int64, len(array)) + 1
            padded = np.dtype((np.str_, max(lengths.max(initial=0) - 1, 1)))
            if lengths.max(initial=0) * len(array) <= _MAX_PADDING * lengths.sum():
                store(name, array.astype(padded))
                continue
            store(name + _JSON_COPY, np.frombuffer(json.dumps(array.tolist()).encode(), np.uint8))
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": padded.str, "fortran_order": False, "shape": array.shape}
                npy.write_array_header_1_0(member, header)
                for first in range(0, len(array), _TEXTS_AT_ONCE):
                    member.write(array[first : first + _TEXTS_AT_ONCE].astype(padded).tobytes())


def read_arrays(path: Path, wanted: Callable[[str], bool], *, mapped: bool) -> dict[str, NDArray[Any]]:
    """The format version and the wanted arrays, each checked against its CRC. Numbers are not copied."""
    if not path.is_file():
        raise StateError(f"There is no model file at {path}. Make one with `store-agent train`.")
    with path.open("rb") as file:
        try:
            if mapped:
                content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
            else:
                content = np.fromfile(file, np.uint8)
            with zipfile.ZipFile(file) as archive, ThreadPoolExecutor(2) as pool:
                version = _view(content, archive, "format_version")
                _check_version(path, version)
                members = {member.removesuffix(".npy") for member in archive.namelist()}

                def read(name: str) -> NDArray[Any]:
                    if name + _JSON_COPY in members:
                        return _parse_texts(_view(content, archive, name + _JSON_COPY))
                    return _unpadded(_view(content, archive, name))

                names = sorted(filter(wanted, {member.removesuffix(_JSON_COPY) for member in members}))
                return dict(zip(names, pool.map(read, names), strict=True), format_version=version)
        except KeyError:
            raise damaged(path, "an array is missing") from None
        except UnicodeError:
            raise damaged(path, "it holds text that is not valid") from None
        except _MALFORMED as error:
            if shortage(error):
                raise
            raise damaged(path, "it is not a whole, uncompressed .npz archive") from None


def damaged(path: Path, cause: str) -> StateError:
    """The error for a file that cannot be used."""
    return StateError(f"{path} is damaged or is not a Sidelight model: {cause}. Restore it, or train again.")


def _check_version(path: Path, version: NDArray[Any]) -> None:
    if version.shape != () or version.dtype.kind != "i" or version < 1:
        raise damaged(path, "it has no valid format version")
    if version > FORMAT_VERSION:
        raise StateError(
            f"{path} has format version {version}, and this Sidelight reads up to {FORMAT_VERSION}. "
            "Upgrade Sidelight on this machine."
        )


def _parse_texts(copy: NDArray[Any]) -> NDArray[np.object_]:
    texts = json.loads(copy.tobytes())
    "".join(texts).encode()  # raises unless every element is valid text
    return np.array(texts, object)


def _unpadded(array: NDArray[Any]) -> NDArray[Any]:
    """A list of texts as an array of objects, and any other array as it is."""
    if array.dtype.kind != "U":
        return array
    array.tobytes().decode("utf-32-le")  # raises unless it is valid text
    return array.astype(object) if array.ndim == 1 else array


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
