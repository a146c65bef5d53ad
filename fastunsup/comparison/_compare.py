"""Timing an estimator and its peer on the same rows."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fastunsup_kernels.runtime.memory import least_allowance

from .._base.timing import Failed, median_seconds, run_apart, timed
from .._data.tables import to_frame
from .._data.validation import refuse_dask
from ._jobs import Job, job_for
from ._peers import Recipe, recipes

# The share of the free memory that a contender may take. It can overshoot between two looks.
_MEMORY_SHARE = 0.7


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. It prints as a few lines.

    Attributes
    ----------
    estimator, call : str
        What was timed.
    peer : str or None
        Its module and name; None if no package that we know has the class.
    seconds, peer_seconds : float
        Our median time, and the peer's.
    speedup : float
        The peer's time over ours: below 1, the peer is the quicker.
    agreement : float
        By `measure`, for which 1 means alike. Methods that draw random numbers do not agree fully
        even with themselves. It is NaN if the answers cannot be compared.
    measure : str
    problem : str or None
        Why the peer has no result. Its time, the speedup and the agreement are then NaN.

    See Also
    --------
    compare : Makes one.
    """

    estimator: str
    call: str
    peer: str | None
    seconds: float
    peer_seconds: float
    speedup: float
    agreement: float
    measure: str
    problem: str | None

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return the attributes as one row of a pandas or polars frame.

        Returns
        -------
        frame : pandas.DataFrame or polars.DataFrame
        """
        return to_frame({name: np.array([value]) for name, value in vars(self).items()}, backend)

    def __repr__(self) -> str:
        lines = [f"{self.estimator}, {self.call}: fastunsup took {self.seconds:.3g} s."]
        if self.problem:
            return f"{lines[0]}\n{self.peer or 'The peer'} has no result: {self.problem}."
        factor, verdict = (
            (self.speedup, "faster") if self.speedup >= 1 else (1 / self.speedup, "slower")
        )
        lines.append(f"{self.peer} took {self.peer_seconds:.3g} s.")
        lines.append(f"fastunsup is {factor:.1f} times {verdict}.")
        lines.append(f"Agreement ({self.measure}): {self.agreement:.3f}.")
        return "\n".join(lines)


def _measure(recipe: Recipe, job: Job, X: Any, y: Any) -> tuple[float, Any]:
    def run() -> Any:
        return job.answer(recipe.make(), X, y)

    answer = run()  # also the warm-up
    return median_seconds(run, timed(run)), answer


def compare(estimator: Any, X: Any, y: Any = None, *, timeout: float = 300) -> Comparison:
    """Time an estimator and the matching one of scikit-learn or umap-learn, on your own rows.

    Each side runs in a process of its own, on all cores unless `n_jobs` is set: once to warm up,
    and then for the median time. So the rows are copied, and `estimator` is left as it is.

    Parameters
    ----------
    estimator : estimator
        One of fastunsup's, or its peer. Both sides get its parameters.
    X : array-like, frame or sparse matrix
    y : array-like, optional
        For a method that takes labels.
    timeout : float, default=300
        The seconds after which a side is stopped, warm-up included.

    Returns
    -------
    Comparison
        A peer that is missing, too slow, out of memory or in error is reported in it.

    Raises
    ------
    RuntimeError
        If fastunsup itself has no result.

    Examples
    --------
    >>> from fastunsup import DBSCAN
    >>> compare(DBSCAN(2, min_samples=2), [[0], [1], [9], [10]]).agreement  # doctest: +SKIP
    1.0
    """
    if not (isinstance(timeout, Real) and timeout > 0):
        raise ValueError(f"timeout must be a positive number of seconds, got {timeout!r}.")
    refuse_dask(X, "compare")
    ours, peer = recipes(estimator)

    def measure(recipe: Recipe) -> tuple[float, Any]:
        memory = _MEMORY_SHARE * least_allowance()[0]
        return run_apart(partial(_measure, recipe, job, X, y), timeout, memory)

    try:
        job = job_for(model := ours.make())
        seconds, answer = measure(ours)
    except Failed as failure:
        raise RuntimeError(f"fastunsup's {ours.name} has no result: {failure}") from None
    peer_seconds = agreement = math.nan
    problem = None
    try:
        if peer is None:
            raise Failed("neither scikit-learn nor umap-learn has this class")
        peer_seconds, other = measure(peer)
    except Failed as failure:
        problem = str(failure)
    else:
        with suppress(ValueError):  # the times stand even if the answers cannot be compared
            agreement = float(job.agreement(answer, other, X, model))
    title = peer and f"{peer.module}.{peer.name}"
    times = seconds, peer_seconds, peer_seconds / seconds
    return Comparison(ours.name, job.call, title, *times, agreement, job.measure, problem)
