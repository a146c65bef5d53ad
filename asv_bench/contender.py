"""Time one contender on one workload. The race runs this in a process of its own. Linux only."""

import ctypes
import re
import resource
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastunsup._base.timing import median_seconds, timed

from .benchmarks.workloads import WORKLOADS

OURS = "fastunsup"
MEMORY_CAP = 14 * 2**30
# scikit-learn compiles nothing, so a first call this long is as fast as any later one.
_NO_WARM_UP_SECONDS = 5


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def with_peak(run: Callable[[], Any]) -> tuple[float, int]:
    """The seconds of one call, and the extra resident bytes at its peak."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status_bytes("VmRSS")
    return timed(run), _status_bytes("VmHWM") - before


def measure(name: str, contender: str) -> dict[str, float]:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    workload = WORKLOADS[name]
    data = workload.data()
    run = (workload.ours if contender == OURS else workload.peers[contender])(data)
    results = []
    seconds, extra = with_peak(lambda: results.append(run()))
    if contender != "scikit-learn" or seconds < _NO_WARM_UP_SECONDS:
        first, extra = with_peak(run)
        seconds = median_seconds(run, first)
    return {"seconds": seconds, "bytes": extra, "quality": workload.quality(data, results[0])}
