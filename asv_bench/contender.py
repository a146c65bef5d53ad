"""Time one contender on one workload, in a process of its own. Linux only.

``python -m asv_bench.contender WORKLOAD CONTENDER`` prints the result as a line of JSON.
"""

import ctypes
import json
import re
import resource
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

from .benchmarks.workloads import WORKLOADS

OURS = "fastunsup"
MEMORY_CAP = 14 * 2**30
# Calls are repeated until they have taken this long, and at least three times if that is bearable.
ENOUGH_SECONDS, TOO_LONG_SECONDS = 0.7, 3.0


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def timed(run: Callable[[], Any]) -> float:
    began = perf_counter()
    run()
    return perf_counter() - began


def with_peak(run: Callable[[], Any]) -> tuple[float, int]:
    """The seconds of one call, and the extra resident bytes at its peak."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status_bytes("VmRSS")
    return timed(run), _status_bytes("VmHWM") - before


def measure(name: str, contender: str) -> dict[str, float]:
    workload = WORKLOADS[name]
    data = workload.data()
    run = (workload.ours if contender == OURS else workload.peers[contender])(data)
    result = run()  # also the warm-up
    total, extra = with_peak(run)
    times = [total]
    while total < (TOO_LONG_SECONDS if len(times) < 3 else ENOUGH_SECONDS):
        times.append(timed(run))
        total += times[-1]
    quality = workload.quality(data, result)
    return {"seconds": statistics.median(times), "bytes": extra, "quality": quality}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    print("\n" + json.dumps(measure(*sys.argv[1:])))
