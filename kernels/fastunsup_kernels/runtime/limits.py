"""How many threads a call may use: the least that any limit allows."""

import os
from collections.abc import Callable
from contextvars import ContextVar

from .numba_internals import numba_thread_count

# For servers that fork workers: no pool is ever started.
SERIAL = os.environ.get("FASTUNSUP_SERIAL", "").lower() not in ("", "0", "false", "no", "off")

# Each gives its count for the calling thread, or None. The front-ends add those that take other
# libraries to find.
LIMITS: dict[str, Callable[[], int | None]] = {"Numba": numba_thread_count}
if SERIAL:
    LIMITS["FASTUNSUP_SERIAL"] = lambda: 1

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)


class limit_threads:
    """Cap this thread's kernels: None and -1 mean all that are allowed, -2 all but one.

    A class, because a generator would add two microseconds to every call for one row.
    """

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs == 0:
            raise ValueError("n_jobs must not be 0: give a count, or None for all threads.")
        self._n_jobs = n_jobs

    def __enter__(self) -> None:
        if self._n_jobs is not None:
            self._token = _n_jobs.set(int(self._n_jobs))

    def __exit__(self, *_: object) -> None:
        if self._n_jobs is not None:
            _n_jobs.reset(self._token)


def thread_count() -> int:
    available = min([count for limit in LIMITS.values() if (count := limit())])
    n_jobs = _n_jobs.get()
    if n_jobs is None:
        return available
    return min(n_jobs, available) if n_jobs > 0 else max(available + 1 + n_jobs, 1)
