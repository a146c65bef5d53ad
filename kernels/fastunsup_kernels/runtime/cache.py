"""Compiled code on disk: one file a specialisation, valid while the source behind it is unchanged.

Numba's own cache watches only the file that defines a function, so it goes stale when a callee
changes, and its shared index can be mixed up by two processes that write at once.
"""

import hashlib
import os
import re
import sys
import tempfile
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import numba
import numpy as np

_PACKAGE = Path(__file__).parent.parent

# Tests set this to run the code of another CPU's vector width.
FORCED_REGISTER_BYTES = int(os.environ.get("FASTUNSUP_REGISTER_BYTES", "0"))

# Modules of this package import each other in this form only.
_IMPORT = re.compile(rb"^from (\.+)([\w.]+) import ", re.MULTILINE)


def _file_of(stem: Path) -> Path:
    return stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")


@cache
def _inspect(file: Path) -> tuple[bytes, list[Path]]:
    """A file's hash, and the files that it imports."""
    source = file.read_bytes()
    imported = [
        _file_of(file.parents[len(dots) - 1].joinpath(*name.decode().split(".")))
        for dots, name in _IMPORT.findall(source)
    ]
    return hashlib.sha256(source).digest(), imported


def sources_of(module: str) -> list[Path]:
    """The file of one of this package's modules, and all that it imports, however indirectly."""
    files = [_file_of(_PACKAGE.joinpath(*module.split(".")[1:]))]
    for file in files:
        files.extend(other for other in dict.fromkeys(_inspect(file)[1]) if other not in files)
    return files


@cache
def _stamp(module: str) -> bytes:
    versions = f"{numba.__version__} {llvmlite.__version__} {np.__version__}".encode()
    return b"".join([versions, *(_inspect(file)[0] for file in sources_of(module))])


def _seal(name: str, payload: bytes) -> bytes:
    """Matches only for an undamaged payload compiled from today's source."""
    return hashlib.sha256(_stamp(name.rpartition(".")[0]) + payload).digest()


class Store:
    """Payloads by key and function (``module.name``), in the first folder that can be written."""

    def __init__(self, chosen_folder: str, user_folder: str) -> None:
        defaults = [_PACKAGE / "__pycache__", Path(user_folder)]
        self.folders = [Path(chosen_folder, "fastunsup")] if chosen_folder else defaults
        self.lost = 0  # payloads that no folder would take

    def writable_folder(self) -> Path | None:
        for folder in self.folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
        return None

    def _paths(self, name: str, key: str) -> list[Path]:
        key += f"{sys.implementation.cache_tag} {FORCED_REGISTER_BYTES}"
        file = f"{name}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"
        return [folder / file for folder in self.folders]

    def read(self, name: str, key: str) -> bytes | None:
        for path in self._paths(name, key):
            with suppress(OSError):
                content = path.read_bytes()
                if content[:32] == _seal(name, content[32:]):
                    return content[32:]
        return None

    def write(self, name: str, key: str, payload: bytes) -> None:
        """Store atomically. With no writable folder, the next process compiles again."""
        for path in self._paths(name, key):
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(_seal(name, payload) + payload)
                draft.replace(path)
                return
            except OSError:
                self.lost += path.parent == self.folders[-1]
                with suppress(OSError):
                    draft.unlink()
