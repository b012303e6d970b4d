"""The container format: a zip archive of a JSON manifest and NumPy arrays."""

import functools
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropic_scree import _native
from entropic_scree._arrays import freeze_array
from entropic_scree._runtime import FilePath, open_atomic, validate_path

type AnyArray = NDArray[Any]

FORMAT_NAME = "entropic-scree"
FORMAT_VERSION = 2
"""The version that is written. It and all earlier versions are read."""

_MANIFEST_NAME = "manifest.json"
_ZIP_LOCAL_HEADER_BYTES = 30
# The members may decompress to this many bytes, plus this multiple of the file's size.
_MAX_COMPRESSED_MANIFEST_BYTES = 64 * 2**20
_MAX_EXPANSION_RATIO = 20


class Archive(NamedTuple):
    manifest: dict[str, Any]
    read_array: Callable[[int], AnyArray]


def write_archive(path: FilePath, content: dict[str, Any], arrays: Sequence[AnyArray]) -> None:
    header = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "written_by": _native.VERSION}
    manifest = json.dumps(header | content, allow_nan=False)
    is_compressed = len(manifest) <= _MAX_COMPRESSED_MANIFEST_BYTES
    compression = zipfile.ZIP_DEFLATED if is_compressed else zipfile.ZIP_STORED
    with open_atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST_NAME), manifest, compression)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


@contextmanager
def open_archive(path: FilePath) -> Iterator[Archive]:
    """Yield the archive. An error in the block is reported as damage to the file."""
    foreign_file_error = ValueError(
        f"{path} is not a saved entropic-scree result or model. Pass a file that save() wrote."
    )
    with validate_path(path).open("rb") as file:
        prefix = file.read(_ZIP_LOCAL_HEADER_BYTES + len(_MANIFEST_NAME))
        if not zipfile.is_zipfile(file) and not prefix.endswith(_MANIFEST_NAME.encode()):
            raise foreign_file_error
        with _wrap_read_errors(path):
            archive = zipfile.ZipFile(file)
            manifest = _read_manifest(archive, os.fstat(file.fileno()).st_size)
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT_NAME:
            raise foreign_file_error
        if isinstance(version := manifest.get("version"), int) and version > FORMAT_VERSION:
            raise ValueError(
                f"{path} is newer than this release: it has format version {version}, and "
                f"entropic-scree {_native.VERSION} reads up to {FORMAT_VERSION}. "
                "Upgrade entropic-scree."
            )
        with _wrap_read_errors(path):
            if version not in range(1, FORMAT_VERSION + 1):
                raise ValueError(f"there is no format version {version!r}")
            yield Archive(manifest, functools.cache(functools.partial(_read_array, archive)))


def _read_manifest(archive: zipfile.ZipFile, file_bytes: int) -> Any:
    if _MANIFEST_NAME not in archive.namelist():
        return None
    declared_bytes = sum(info.file_size for info in archive.infolist())
    max_bytes = _MAX_COMPRESSED_MANIFEST_BYTES + _MAX_EXPANSION_RATIO * file_bytes
    if declared_bytes > max_bytes:
        raise ValueError(
            f"its members declare {declared_bytes:,} bytes; the limit is {max_bytes:,}"
        )
    with archive.open(_MANIFEST_NAME) as member:
        # The explicit size bounds decompression.
        return json.loads(member.read(archive.getinfo(_MANIFEST_NAME).file_size))


def _read_array(archive: zipfile.ZipFile, index: int) -> AnyArray:
    """Check the header against the member's size. Reading to the end verifies the checksum."""
    info = archive.getinfo(f"{index}.npy")
    with archive.open(info) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        stored_bytes = info.file_size - member.tell()
        if dtype.itemsize == 0 or math.prod(shape) * dtype.itemsize != stored_bytes:
            raise ValueError(
                f"{info.filename} declares {dtype} of shape {shape}, but has {stored_bytes:,} bytes"
            )
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
    return freeze_array(array.astype(array.dtype.newbyteorder("="), copy=False))


@contextmanager
def _wrap_read_errors(path: FilePath) -> Iterator[None]:
    try:
        yield
    except MemoryError, ImportError:
        raise
    except Exception as error:  # a damaged file can raise almost any exception type
        raise ValueError(
            f"{path} is truncated or damaged ({type(error).__name__}: {error}). "
            "Copy or save it again."
        ) from error
