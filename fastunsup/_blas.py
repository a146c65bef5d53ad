"""Holding BLAS to one thread.

Small steps then have the same bits on any machine's thread count, and BLAS's idle threads do not
spin against the kernels' own between the steps of a loop.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, for the controller to find)
from threadpoolctl import ThreadpoolController

# Below this many multiplications, a step is over before other threads could help.
_SMALL = 1e8


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _Holders:
    """The limit is the whole process's: the first holder sets it, and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.count = threading.Lock(), 0
        self.limit: Any = None

    def reset_in_child(self) -> None:
        if self.count:
            self.limit.restore_original_limits()
        self.lock, self.count = threading.Lock(), 0


_holders = _Holders()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_holders.reset_in_child)


@contextmanager
def one_blas_thread(multiplications: float = 0) -> Iterator[None]:
    """For a small step. A large one keeps BLAS's threads."""
    if multiplications > _SMALL:
        yield
        return
    with _holders.lock:
        if not _holders.count:
            _holders.limit = _libraries().limit(limits=1)
        _holders.count += 1
    try:
        yield
    finally:
        with _holders.lock:
            _holders.count -= 1
            if not _holders.count:
                _holders.limit.restore_original_limits()
