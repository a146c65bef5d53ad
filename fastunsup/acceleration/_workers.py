"""Carrying acceleration into joblib's worker processes, and their tallies back."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from joblib.parallel import BACKENDS, register_parallel_backend

from ._modules import switch_all
from ._state import STATE, Tally

_LOKY: Any = BACKENDS["loky"]


def _start(excluded: frozenset[str]) -> None:
    STATE.excluded, STATE.tally = excluded, Counter()
    switch_all(True)


def _receive(results: Any, tally: Tally) -> Any:
    STATE.tally.update(tally)
    return results


class _OnArrival:
    """Unpickles as the result of this call, which is made where it arrives."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._call = function, args

    def __reduce__(self) -> Any:
        return self._call


def _run(_: Any, batch: Callable[[], Any]) -> _OnArrival:
    """Workers outlive a call, and the next one may come after `undo`."""
    try:
        return _OnArrival(_receive, batch(), STATE.tally)
    finally:
        switch_all(False)


class _Backend(_LOKY):
    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        # It starts before the batch is unpickled, as that imports the modules of its functions.
        return super().submit(partial(_run, _OnArrival(_start, STATE.excluded), func), callback)


def switch_backend(on: bool) -> None:
    register_parallel_backend("loky", _Backend if on else _LOKY)
