"""A hash of the source behind a kernel: its module, and all that this imports.

Numba's own cache watches only the file that defines a function, so it goes stale when a callee
changes.
"""

import hashlib
import os
import re
from functools import cache
from importlib.resources import files

# As a resource, so that it is read from a zip archive too.
PACKAGE = files(__name__.partition(".")[0])

# Modules of this package import each other in this form only.
_IMPORT = re.compile(rb"^from (\.+)([\w.]+) import ", re.MULTILINE)

_Parts = tuple[str, ...]


@cache
def _inspect(module: _Parts) -> tuple[bytes, list[_Parts]]:
    """A module's hash, and the modules that it imports."""
    stem = "/".join(module)
    folder = module if (PACKAGE / stem).is_dir() else module[:-1]
    file = PACKAGE / (f"{stem}/__init__.py".lstrip("/") if folder == module else f"{stem}.py")
    if not file.is_file():  # only bytecode is installed, so nothing on disk can be vouched for
        return os.urandom(32), []
    source = file.read_bytes()
    imported = [
        (*folder[: len(folder) + 1 - len(dots)], *name.decode().split("."))
        for dots, name in _IMPORT.findall(source)
    ]
    return hashlib.sha256(source).digest(), imported


def sources_of(module: str) -> list[_Parts]:
    """One of this package's modules, and all that it imports, however indirectly."""
    found = [tuple(module.split(".")[1:])]
    for known in found:
        found.extend(other for other in dict.fromkeys(_inspect(known)[1]) if other not in found)
    return found


@cache
def source_hash(module: str) -> bytes:
    return hashlib.sha256(b"".join(_inspect(each)[0] for each in sources_of(module))).digest()
