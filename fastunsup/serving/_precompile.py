"""Filling the cache of compiled kernels."""

import warnings
from collections.abc import Callable

from fastunsup_kernels.runtime.numba_internals import STORE
from fastunsup_kernels.runtime.threads import spread_address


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
    from ._recipes import RECIPES, rehearse

    if unknown := [name for name in names if name not in RECIPES]:
        raise ValueError(
            f"Cannot precompile {unknown}. The names are {', '.join(sorted(RECIPES))}."
        )
    lost, done = STORE.lost, set()
    spread_address()
    for name in names or RECIPES:
        if RECIPES[name] not in done:
            with warnings.catch_warnings(action="ignore"):
                rehearse(RECIPES[name])
        done.add(RECIPES[name])
        if STORE.lost > lost:
            folders = " or ".join(map(str, STORE.folders))
            raise OSError(f"Cannot write to {folders}: set NUMBA_CACHE_DIR to a writable folder.")
        if report:
            report(name)
