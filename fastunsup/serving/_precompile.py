"""Filling the cache of compiled kernels."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

import fastunsup
from fastunsup_kernels.blocks.intake import write_columns
from fastunsup_kernels.runtime.numba_internals import STORE
from fastunsup_kernels.runtime.threads import spread_address

from .._base.warm_up import DTYPES, forms, sample_rows
from .._data.validation import check_rows


def _warm_up_validation() -> None:
    for X in forms(np.asfortranarray(sample_rows(70_000, 2))):
        check_rows(X, accept_sparse=True)
        check_rows(X[:9], accept_sparse=True)
    for dtype in DTYPES:
        with suppress(ValueError):
            check_rows(np.full((1, 1), np.inf, dtype), allow="nan")
        # As for a frame, whose libraries may not be installed.
        write_columns([np.zeros(1000)], np.empty((1000, 1), dtype), 0)


def _jobs(name: str) -> Iterator[Callable[[], None]]:
    """The warm-up calls that a public name declares, and those of the names that it uses."""
    target = getattr(fastunsup, name)
    for other in getattr(target, "_uses", ()):
        yield from _jobs(other)
    if job := getattr(target, "_warm_up", None):
        yield job


def precompile(*names: str, report: Callable[[str], None] | None = None) -> None:
    """Compile all that these estimators and functions can need; with no names, all of them.

    This is ``python -m fastunsup precompile [names]``. It covers both dtypes, dense and sparse rows
    and every option, so that a later process compiles nothing.

    Parameters
    ----------
    *names : str
        As at the top level, such as "KMeans" or "linkage".
    report : callable, optional
        Called with each name once it is done.

    Raises
    ------
    OSError
        If the compiled code could not be written to any cache folder.

    Examples
    --------
    >>> precompile("show_config", report=print)
    show_config
    """
    if unknown := [name for name in names if name not in fastunsup.__all__]:
        raise ValueError(
            f"Cannot precompile {unknown}. The names are {', '.join(fastunsup.__all__)}."
        )
    lost = STORE.lost
    done = set()
    spread_address()
    for name in names or fastunsup.__all__:
        for job in _warm_up_validation, *_jobs(name):
            if job not in done:
                with warnings.catch_warnings(action="ignore"):
                    job()
            done.add(job)
        if STORE.lost > lost:
            folders = " or ".join(map(str, STORE.folders))
            raise OSError(f"Cannot write to {folders}: set NUMBA_CACHE_DIR to a writable folder.")
        if report:
            report(name)
