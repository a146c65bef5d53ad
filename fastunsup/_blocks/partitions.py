"""Running jobs on the partitions of a Dask collection. Only this file and `lazy` import Dask.

A job is a pure function of its partition and its arguments, so the scheduler can repeat it, or
rebuild a partition, when a worker is lost. Results merge in a fixed tree: their bits depend on the
chunks, and not on the workers.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.delayed import delayed

from fastunsup_kernels.runtime import limit_threads

from .._points import Merge, Points
from .base import Blocks, Job, Reader, survey

# More results to a merge mean fewer tasks, and more of them in one worker's memory.
_FAN_IN = 16


def _on_one_thread(function: Callable[..., Any], *args: Any) -> Any:
    """Dask gives each core a task of its own."""
    with limit_threads(1):
        return function(*args)


def task(function: Callable[..., Any], *args: Any) -> Any:
    """`args` are Dask's own objects; anything else that `function` needs is bound in it."""
    return delayed(partial(_on_one_thread, function), name="fastunsup", pure=False)(*args)


def shared(value: Any) -> Any:
    """A large argument of many tasks, which is sent to each worker once."""
    return delayed(value, traverse=False, pure=False)


def _merged(merge: Merge, *results: Any) -> Any:
    return reduce(merge, results)


def merged(results: list[Any], merge: Merge = operator.add) -> Any:
    while len(results) > 1:
        groups = (results[at : at + _FAN_IN] for at in range(0, len(results), _FAN_IN))
        results = [task(partial(_merged, merge), *group) for group in groups]
    return results[0]


def kept(parts: list[Any], even_here: bool = False) -> list[Any]:
    """On a cluster, whose workers can spill to disk. Without one, each pass reads them again."""
    # Older `dask.persist` would gather them, unless the client is also the default one.
    client: Any = getattr(get_scheduler(), "__self__", None)
    if hasattr(client, "persist"):
        return client.persist(parts)
    return list(dask.persist(*parts)) if even_here else parts


def split_rows(X: Any) -> tuple[list[Any], tuple[float, ...]]:
    """Each block of whole rows, and its length: NaN where that is not known."""
    if not isinstance(X, da.Array):
        return list(X.to_delayed()), (math.nan,) * X.npartitions
    return list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().flat), X.chunks[0]


def sample_row(X: Any) -> Any:
    """A made-up row of the same kind, for the checks that need no data."""
    if isinstance(X, da.Array):
        if any(map(math.isnan, X.shape[1:])):
            raise ValueError("The number of columns is not known: call X.compute_chunk_sizes().")
        return np.zeros((1, *X.shape[1:]), X.dtype)
    if not hasattr(X, "columns"):
        raise TypeError(f"Expected a Dask array or data frame, got a {type(X).__name__}.")
    from dask.dataframe.utils import make_meta, meta_nonempty

    return meta_nonempty(make_meta(X)).iloc[:1]


def _length(part: Any) -> int:
    return part.shape[0]


def _split_weights(weights: Any, parts: list[Any], sizes: tuple[float, ...]) -> list[Any]:
    if weights is None or np.isscalar(weights):
        return [weights] * len(parts)
    if any(map(math.isnan, sizes)):
        sizes = dask.compute(*(task(_length, part) for part in parts))
    weights = weights.to_dask_array() if hasattr(weights, "to_dask_array") else da.asarray(weights)
    weights = weights.copy().compute_chunk_sizes() if math.isnan(weights.size) else weights
    if weights.shape != (sum(sizes),):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(sum(sizes),)}.")
    return list(weights.rechunk((sizes,)).to_delayed())


def _from_row(job: Job, first: int, points: Points) -> Any:
    return job(replace(points, first=first))


class DaskBlocks(Blocks):
    remote = True

    def __init__(self, X: Any, sample_weight: Any, reader: Reader) -> None:
        parts, sizes = split_rows(X)
        pairs = enumerate(zip(parts, _split_weights(sample_weight, parts, sizes), strict=True))
        self._parts = kept([task(partial(reader, f"block {b}"), *pair) for b, pair in pairs])
        surveys = merged([task(survey, part) for part in self._parts]).compute()
        super().__init__(surveys, X.shape[1], reader, sample_weight is not None)

    def run(self, jobs: dict[int, Job], merge: Merge) -> Any:
        results = [
            task(partial(_from_row, job, int(self.starts[b])), self._parts[b])
            for b, job in jobs.items()
        ]
        return merged(results, merge).compute(optimize_graph=False)
