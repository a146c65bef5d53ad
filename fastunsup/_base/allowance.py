"""How much more memory this process may take: of the machine, its cgroup and its rlimits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from fastunsup_kernels.runtime.memory import ALLOWANCES

MEMBERSHIPS = Path("/proc/self/cgroup")
HIERARCHIES = Path("/sys/fs/cgroup")

# The files of a cgroup's limit and use, and the prefix of the statistics that cover its children.
_VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
_VERSION_2 = "memory.max", "memory.current", ""
_UNLIMITED = 2**62


def _room_in(folder: Path, limit_file: str, use_file: str, prefix: str) -> int:
    """Cached files count as used, but the system drops them before it kills a process."""
    limit = (folder / limit_file).read_text().strip()
    if limit == "max" or int(limit) >= _UNLIMITED:
        return _UNLIMITED
    room = int(limit) - int((folder / use_file).read_text())
    with suppress(OSError):
        statistics = (folder / "memory.stat").read_text()
        room += sum(map(int, re.findall(rf"^{prefix}(?:in)?active_file (\d+)", statistics, re.M)))
    return room


def _rooms() -> Iterator[int]:
    """In the process's cgroup and each above it. A container sees only its own, at the root."""
    for line in MEMBERSHIPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        own = Path(path.lstrip("/"))
        for group in own, *own.parents:
            with suppress(OSError):
                files = _VERSION_1 if controllers else _VERSION_2
                yield _room_in(HIERARCHIES / controllers / group, *files)


def _room_in_cgroup() -> int | None:
    room = min(_rooms(), default=_UNLIMITED) if MEMBERSHIPS.exists() else _UNLIMITED
    return room if room < _UNLIMITED else None


def _room_in_rlimit(resource: int, use: str) -> int | None:
    process = psutil.Process()
    limit = process.rlimit(resource)[0]
    return None if limit == psutil.RLIM_INFINITY else limit - getattr(process.memory_info(), use)


ALLOWANCES["the machine's free memory"] = lambda: psutil.virtual_memory().available
if psutil.LINUX:
    ALLOWANCES["the cgroup's memory limit"] = _room_in_cgroup
    ALLOWANCES["RLIMIT_AS"] = partial(_room_in_rlimit, psutil.RLIMIT_AS, "vms")
    ALLOWANCES["RLIMIT_DATA"] = partial(_room_in_rlimit, psutil.RLIMIT_DATA, "data")
