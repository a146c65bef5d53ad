"""The file: an uncompressed ``.npz`` of numbered arrays, a JSON document, and a seal on both."""

import json
import math
import os
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from fastunsup_kernels.runtime import Array, require_memory

_DOCUMENT = "json.npy"
_SEAL = "seal.npy"


def _checksums(archive: zipfile.ZipFile, names: list[str]) -> Array:
    """zipfile checks each member against its CRC. Listing those also shows a member replaced."""
    return np.array([archive.getinfo(name).CRC for name in names], "<u4")


def _names(count: int) -> list[str]:
    return [_DOCUMENT, *(f"{number}.npy" for number in range(count))]


def _write_member(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def write_stream(file: Any, document: Any, arrays: list[Array]) -> None:
    names = _names(len(arrays))
    text = np.frombuffer(json.dumps(document, allow_nan=False).encode(), np.uint8)
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in zip(names, [text, *arrays], strict=True):
            _write_member(archive, name, array)
        _write_member(archive, _SEAL, _checksums(archive, names))


def write_archive(path: str | os.PathLike[str], document: Any, arrays: list[Array]) -> None:
    target = Path(path).resolve()
    if (target.exists() and not target.is_file()) or os.fspath(path).endswith(("/", os.sep)):
        raise ValueError(f"{path} is not a regular file, so a model cannot replace it.")
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            write_stream(file, document, arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except FileNotFoundError as error:
        raise FileNotFoundError(error.errno, error.strerror, str(target.parent)) from None
    finally:
        draft.unlink(missing_ok=True)


def _read_member(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        size = archive.getinfo(name).file_size - member.tell()
        if not dtype.itemsize or math.prod(shape) * dtype.itemsize != size:
            raise ValueError(f"{name} does not have the size that its header gives.")
    with archive.open(name) as member:
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def read_archive(file: IO[bytes], newest_format: int) -> tuple[dict[str, Any], list[Array]]:
    """It allocates no more than the file's own size."""
    if not zipfile.is_zipfile(file):
        raise ValueError("it is truncated, or is not a saved model, as a pickle or a gzip is not.")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        names = _names(len(archive.infolist()) - 2)
        if _DOCUMENT not in archive.namelist():
            raise ValueError("it is not a saved model.")
        if min(member.header_offset for member in members):
            raise ValueError("it holds other data, or another model, before its last model.")
        claimed = sum(member.file_size for member in members)
        if claimed > file.seek(0, os.SEEK_END) or any(m.compress_type for m in members):
            raise ValueError("its members are compressed, or larger than the file.")
        require_memory(claimed, "Loading this model")
        document = json.loads(_read_member(archive, _DOCUMENT).tobytes())
        if document["format"] not in range(1, newest_format + 1):
            raise ValueError(
                f"it has format {document['format']!r}, and this release reads formats up to "
                f"{newest_format}: upgrade to fastunsup {document.get('fastunsup')} or later."
            )
        if not np.array_equal(_read_member(archive, _SEAL), _checksums(archive, names)):
            raise ValueError("it was altered after it was saved.")
        return document, [_read_member(archive, name) for name in names[1:]]
