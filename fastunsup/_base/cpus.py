"""The limits on threads that come from the process: its CPUs, OpenMP's count, and the user's."""

import os
from functools import lru_cache
from time import monotonic

import joblib

from fastunsup_kernels.runtime.limits import LIMITS

from .sklearn_internals import openmp_thread_count

CPUS, OPENMP, CHOSEN = "CPUs", "OpenMP", "fastunsup.set_num_threads"

# A count that was asked for outright may exceed the CPUs, as in scikit-learn.
_ASKED_OF_NUMBA = "NUMBA_NUM_THREADS" in os.environ
_ASKED_OF_OPENMP = bool(os.environ.get("OMP_NUM_THREADS"))


@lru_cache(1)
def _count_cpus(_second: int) -> int:
    return joblib.cpu_count()


def usable_cpus() -> int:
    """By affinity and by a cgroup's quota. Either can change, so they are read once a second."""
    return _count_cpus(int(monotonic()))


def count_cpus_again() -> None:
    _count_cpus.cache_clear()


def _openmp_limit() -> int | None:
    """OMP_NUM_THREADS and `threadpool_limits` set it. Left alone, it only repeats the CPUs."""
    count = openmp_thread_count()
    return count if count and (_ASKED_OF_OPENMP or count < usable_cpus()) else None


def process_thread_count() -> int:
    """By the limits that hold for every thread, but that BLAS does not know of."""
    return min(usable_cpus(), LIMITS[CHOSEN]() or usable_cpus())


LIMITS[CHOSEN] = lambda: None
LIMITS[OPENMP] = _openmp_limit
if not _ASKED_OF_NUMBA:
    LIMITS[CPUS] = usable_cpus
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=count_cpus_again)
