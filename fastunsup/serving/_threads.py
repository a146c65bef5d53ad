"""One limit on threads for the whole process."""

from numbers import Integral

from fastunsup_kernels.runtime.limits import LIMITS

from .._base.cpus import CHOSEN


def set_num_threads(n: int | None) -> int | None:
    """Let no call use more than `n` threads, whichever thread of this process makes it.

    Forked children inherit the limit. It covers the library's own BLAS steps, and changes nothing
    for your other NumPy or Numba code. Any lower limit still holds.

    Parameters
    ----------
    n : int or None
        None lifts the limit.

    Returns
    -------
    previous : int or None
        The limit that this one replaces.

    Examples
    --------
    >>> previous = set_num_threads(1)
    >>> set_num_threads(previous)
    1
    """
    if n is not None and (isinstance(n, bool) or not isinstance(n, Integral) or n < 1):
        raise ValueError(f"n must be a whole number from 1, or None for no limit; got {n!r}.")
    previous = LIMITS[CHOSEN]()
    count = None if n is None else int(n)
    LIMITS[CHOSEN] = lambda: count
    return previous
