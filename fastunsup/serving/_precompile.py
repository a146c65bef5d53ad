"""Filling the cache of compiled kernels."""

import logging
import multiprocessing
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import numpy as np

import fastunsup
from fastunsup_kernels.blocks.intake import write_columns
from fastunsup_kernels.runtime import thread_count
from fastunsup_kernels.runtime.ahead import Helpers
from fastunsup_kernels.runtime.memory import least_allowance
from fastunsup_kernels.runtime.numba_internals import BEFORE_COMPILING, REQUESTED, STORE, Job
from fastunsup_kernels.runtime.threads import spread_address

from .._base.warm_up import DTYPES, forms, sample_rows
from .._data.validation import check_rows

# Each process compiles the callees that its kernels share, so that more gain little.
_MAX_PROCESSES = 4
_BYTES_PER_PROCESS = 2**30
# It takes a tenth of all the work. Begun last, it would leave the other cores idle.
_SLOWEST = "fit_predict_groups"


def _warm_up_validation() -> None:
    for X in forms(np.asfortranarray(sample_rows(70_000, 2))):
        check_rows(X, accept_sparse=True)
        check_rows(X[:9], accept_sparse=True)
    for dtype in DTYPES:
        with suppress(ValueError):
            check_rows(np.full((1, 1), np.inf, dtype), allow="nan")
        # As for a frame, whose libraries may not be installed.
        write_columns([np.zeros(1000)], np.empty((1000, 1), dtype), 0)


def _jobs(name: str) -> Iterator[Callable[[], object]]:
    """The warm-up calls that a public name declares, and those of the names that it uses."""
    target = getattr(fastunsup, name)
    for other in getattr(target, "_uses", ()):
        yield from _jobs(other)
    if job := getattr(target, "_warm_up", None):
        yield job


def _warm_up(name: str, done: set[Callable[[], object]]) -> None:
    jobs: list[Callable[[], object]] = [spread_address, _warm_up_validation, *_jobs(name)]
    for job in jobs:
        if job not in done:
            with warnings.catch_warnings(action="ignore"):
                job()
        done.add(job)


def known_names(names: Sequence[str]) -> Sequence[str]:
    if unknown := [name for name in names if name not in fastunsup.__all__]:
        raise ValueError(
            f"Cannot precompile {unknown}. The names are {', '.join(fastunsup.__all__)}."
        )
    return names or sorted(fastunsup.__all__, key=lambda name: name != _SLOWEST)


def precompile(*names: str, report: Callable[[str], None] | None = None) -> None:
    """Compile all that these estimators and functions can need; with no names, all of them.

    This is ``python -m fastunsup precompile [names]``, but on one core. It covers both dtypes,
    dense and sparse rows and every option, so that a later process compiles nothing. The code is
    for this very CPU, and later processes prefer it to a wheel's.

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
    lost = STORE.lost
    done: set[Callable[[], object]] = set()
    STORE.read_own_only()
    try:
        # This process will not compile what it has already loaded from elsewhere.
        loaded = [job for job in REQUESTED if not STORE.read(*job)]
        if loaded and (folder := STORE.writable_folder()):
            Helpers(loaded, 1, folder).finish()
        for name in known_names(names):
            _warm_up(name, done)
            if STORE.lost > lost or (loaded and not folder):
                folders = " or ".join(str(folder.parent) for folder in STORE.own)
                raise OSError(
                    f"Cannot write to {folders}: set NUMBA_CACHE_DIR to a writable folder."
                )
            if report:
                report(name)
    finally:
        STORE.read_own_only(False)


def _precompile_quietly(name: str) -> set[Job]:
    logging.getLogger("fastunsup").setLevel(logging.ERROR)
    precompile(name)
    return set(REQUESTED)


def precompile_on_all_cores(names: Sequence[str]) -> Iterator[set[Job]]:
    """In new processes. As each name is done, yield the code that its process has asked for."""
    affordable = int(least_allowance()[0]) // _BYTES_PER_PROCESS
    count = max(min(thread_count(), _MAX_PROCESSES, affordable, len(names)), 1)
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(_precompile_quietly, names)


class _WouldCompile(Exception):
    pass


def _refuse(job: Job) -> None:
    raise _WouldCompile


def not_precompiled(names: Sequence[str]) -> Iterator[str]:
    """Those for which something would have to be compiled. It compiles and writes nothing."""
    done: set[Callable[[], object]] = set()
    BEFORE_COMPILING.insert(0, _refuse)
    try:
        for name in known_names(names):
            try:
                _warm_up(name, done)
            except _WouldCompile:
                yield name
    finally:
        BEFORE_COMPILING.remove(_refuse)


def precompile_command(names: Sequence[str], check: bool) -> None:
    if not check:
        names = known_names(names)
        for name, _ in zip(names, precompile_on_all_cores(names), strict=True):
            print("compiled", name, flush=True)
        fastunsup.show_config()
    elif missing := list(not_precompiled(names)):
        raise SystemExit(f"These would compile on this machine: {' '.join(missing)}")
    else:
        print("Nothing would compile.")
