"""Compiled code on disk: a folder for each target, and in it a file for each specialisation.

A file's name covers its source, so that releases and environments can share a folder. There is no
index, which two processes that write at once could mix up.
"""

import hashlib
import tempfile
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from .sources import PACKAGE, source_hash

SHIPPED_FOLDER = "shipped"


def _file_name(name: str, key: str) -> str:
    digest = hashlib.sha256(source_hash(name.rpartition(".")[0]) + key.encode()).hexdigest()
    return f"{name.partition('.')[2]}.{digest[:24]}.nbc"


def _checksum(file_name: str, payload: bytes) -> bytes:
    return hashlib.sha256(file_name.encode() + payload).digest()


class Store:
    """Payloads by function (``module.name``) and key. Native code is preferred to a wheel's."""

    def __init__(self, chosen: str, user: str, native: str, shipped: list[str]) -> None:
        defaults = [Path(str(PACKAGE), "__pycache__", native), Path(user, native)]
        # Code is written to the first of these that takes it.
        self.own = [Path(chosen, "fastunsup", native)] if chosen else defaults
        self.shipped = [PACKAGE / SHIPPED_FOLDER / target for target in shipped]
        self.others: list[Any] = [*(defaults if chosen else []), *self.shipped]
        self.lost = 0  # payloads that no folder would take
        self._thread = threading.local()

    def read_own_only(self, only: bool = True) -> None:
        """Make this thread overlook the other folders, so that it compiles into its own."""
        self._thread.own_only = only

    @property
    def reads_own_only(self) -> bool:
        return getattr(self._thread, "own_only", False)

    def writable_folder(self) -> Path | None:
        for folder in self.own:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
        return None

    def read(self, name: str, key: str) -> bytes | None:
        file_name = _file_name(name, key)
        for folder in self.own if self.reads_own_only else self.own + self.others:
            with suppress(OSError):
                content = (folder / file_name).read_bytes()
                if content[:32] == _checksum(file_name, content[32:]):
                    return content[32:]
        return None

    def write(self, name: str, key: str, payload: bytes) -> None:
        """Store atomically. With no writable folder, the next process compiles again."""
        file_name = _file_name(name, key)
        for folder in self.own:
            draft = folder / f"{uuid.uuid4().hex}.part"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(_checksum(file_name, payload) + payload)
                draft.replace(folder / file_name)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()
        self.lost += 1
