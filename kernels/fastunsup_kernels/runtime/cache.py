"""Compiled code on disk: one file a specialisation, valid for one version of the whole package.

Numba's own cache watches only the file that defines a function, so it goes stale when a callee
changes, and its shared index can be mixed up by two processes that write at once.
"""

import hashlib
import os
import sys
import tempfile
import uuid
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import llvmlite
import numba
import numpy as np

_PACKAGE = Path(__file__).parent.parent

# Tests set this to run the code of another CPU's vector width.
FORCED_REGISTER_BYTES = int(os.environ.get("FASTUNSUP_REGISTER_BYTES", "0"))


class Store:
    """Payloads by name and key, kept in the first folder that can be written."""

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

    @cached_property
    def _stamp(self) -> bytes:
        digest = hashlib.sha256(
            f"{numba.__version__} {llvmlite.__version__} {np.__version__}".encode()
        )
        for path in sorted(_PACKAGE.rglob("*.py")):
            digest.update(path.read_bytes())
        return digest.digest()

    def _seal(self, payload: bytes) -> bytes:
        """Matches only for an undamaged payload compiled from today's source."""
        return hashlib.sha256(self._stamp + payload).digest()

    def _paths(self, name: str, key: str) -> list[Path]:
        key += f"{sys.implementation.cache_tag} {FORCED_REGISTER_BYTES}"
        file = f"{name}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"
        return [folder / file for folder in self.folders]

    def read(self, name: str, key: str) -> bytes | None:
        for path in self._paths(name, key):
            with suppress(OSError):
                content = path.read_bytes()
                if content[:32] == self._seal(content[32:]):
                    return content[32:]
        return None

    def write(self, name: str, key: str, payload: bytes) -> None:
        """Store atomically. With no writable folder, the next process compiles again."""
        for path in self._paths(name, key):
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(self._seal(payload) + payload)
                draft.replace(path)
                return
            except OSError:
                self.lost += path.parent == self.folders[-1]
                with suppress(OSError):
                    draft.unlink()
