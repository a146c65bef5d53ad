"""How many threads a call may use: the least that any limit allows."""

import os
from collections.abc import Callable
from contextvars import ContextVar

from .compiler import inline, stands_in_for
from .numba_internals import numba_thread_count

# For servers that fork workers: no pool is ever started.
SERIAL = os.environ.get("FASTUNSUP_SERIAL", "").lower() not in ("", "0", "false", "no", "off")

# Each gives its count for the calling thread, or None. The front-ends add those that take other
# libraries to find.
LIMITS: dict[str, Callable[[], int | None]] = {"Numba": numba_thread_count}
if SERIAL:
    LIMITS["FASTUNSUP_SERIAL"] = lambda: 1

# The calling thread's `n_jobs`, and its count of threads once that is known.
_scope: ContextVar[list[int] | None] = ContextVar("threads", default=None)


class limit_threads:
    """Cap this thread's kernels: -1 means all that are allowed, -2 all but one, None no new cap.

    The limits are read once inside it, as that takes longer than starting a kernel does. A class,
    because a generator would add two microseconds to every call for one row.
    """

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs == 0:
            raise ValueError("n_jobs must not be 0: give a count, or None for all threads.")
        self._n_jobs = n_jobs

    def __enter__(self) -> None:
        n_jobs = self._n_jobs or (_scope.get() or [-1])[0]
        self._token = _scope.set([int(n_jobs), 0])

    def __exit__(self, *_: object) -> None:
        _scope.reset(self._token)


def thread_count() -> int:
    scope = _scope.get() or [-1, 0]
    n_jobs, count = scope
    if not count:
        allowed = min([found for limit in LIMITS.values() if (found := limit())])
        scope[1] = count = min(n_jobs, allowed) if n_jobs > 0 else max(allowed + 1 + n_jobs, 1)
    return count


@stands_in_for(thread_count)
@inline
def _one_thread() -> int:
    return 1
