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

from fastunsup_kernels.runtime.threads import SERIAL

# Below this many multiplications, a step is over before other threads could help.
SMALL = 1e8
# Below this many, BLAS uses one thread by itself, and asking it to would take longer than the step.
_TINY = 4096


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


if SERIAL:
    _libraries().limit(limits=1)

# The limit is the whole process's, and only the thread that set it can lift it: holders take turns.
_turn = threading.RLock()


def _renew_in_child() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_in_child)


@contextmanager
def one_blas_thread(multiplications: float = 0) -> Iterator[None]:
    """For a small step, which must call no user's code. A large one keeps BLAS's threads."""
    if multiplications > SMALL or 0 < multiplications < _TINY:
        yield
        return
    with _turn, _libraries().limit(limits=1):
        yield
