"""The asv benchmarks of start-up. An estimator that declares no first call gets a plain fit."""

import subprocess
import sys
import tempfile
from functools import cache

from .workloads import FAMILIES

_PROGRAM = """
import os, time
os.environ["NUMBA_CACHE_DIR"] = {folder!r}
began = time.perf_counter()
import numpy as np
X = np.random.default_rng(0).random((50_000, 8))
Y = X[:, 0] > 0.5
import {package}
from fastunsup_kernels.runtime.numba_internals import STORE
STORE.others = STORE.shipped  # not what earlier runs left in the default folders
{call}
print(time.perf_counter() - began)
"""
# In a process of its own, so that this one's peak memory does not count every estimator's imports.
_ESTIMATORS = (
    "import fastunsup as f; print(*(n for n in f.__all__ if hasattr(getattr(f, n), 'fit')))"
)


@cache
def all_calls() -> dict[str, str]:
    names = subprocess.check_output([sys.executable, "-c", _ESTIMATORS], text=True).split()
    calls = {name: f"fastunsup.{name}().fit(X[:999])" for name in names}
    for family in FAMILIES:
        calls |= getattr(family, "FIRST_CALLS", {})
    return calls


def first_calls(name: str, count: int) -> list[float]:
    """In new processes that share a cache, which is empty for the first."""
    call = all_calls()[name]
    with tempfile.TemporaryDirectory() as folder:
        program = _PROGRAM.format(folder=folder, package=call.partition(".")[0], call=call)
        return [
            float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(count)
        ]


class FirstCall:
    """Seconds in a new process from before any import to the result of one small call."""

    params = (list(all_calls()), ["warm", "empty"])
    param_names = ("call", "cache")
    unit = "seconds"

    def track_first_call(self, call: str, cache: str) -> float:
        return first_calls(call, 1 if cache == "empty" else 2)[-1]
