"""Running jobs on the partitions of a Dask collection. Dask is imported only once one is met.

A job is a pure function of its partition and its arguments, so the scheduler can repeat it, or
rebuild a partition, when a worker is lost. Results merge in a fixed tree: their bits depend on the
chunks, and not on the workers.
"""

import math
import operator
import pickle
import shutil
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.delayed import delayed

from fastunsup_kernels.runtime import limit_threads

from ..points import Merge, Points
from ..shuffles import check_same_order, is_dask_frame, is_shuffled, racing_shuffles, with_plan
from .base import Blocks, Job, Reader, summarize_block
from .memo import Memo

# More results to a merge mean fewer tasks, and more of them in one worker's memory.
_FAN_IN = 16


def on_one_thread(function: Callable[..., Any], *args: Any) -> Any:
    """Dask gives each core a task of its own."""
    with limit_threads(1):
        return function(*args)


def task(function: Callable[..., Any], *args: Any) -> Any:
    """`args` are Dask's own objects; anything else that `function` needs is bound in it."""
    return delayed(partial(on_one_thread, function), name="fastunsup", pure=False)(*args)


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


def _client() -> Any:
    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "persist") else None


def kept(parts: list[Any], even_here: bool = False) -> list[Any]:
    """On a cluster, whose workers can spill to disk. Without one, each pass reads them again."""
    # Older `dask.persist` would gather them, unless the client is also the default one.
    if client := _client():
        return client.persist(parts)
    return list(dask.persist(*parts)) if even_here else parts


def _store(path: Path, part: Any) -> None:
    with path.open("wb") as file:
        pickle.dump(part, file, pickle.HIGHEST_PROTOCOL)


def _restore(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _stored(parts: list[Any], folder: str) -> list[Any]:
    """Computed once and read from disk after that, as they may not fit in memory."""
    paths = [Path(folder, str(b)) for b in range(len(parts))]
    dask.compute(*map(task, (partial(_store, path) for path in paths), parts))
    return [task(partial(_restore, path)) for path in paths]


def split_rows(X: Any, optimize: bool = True) -> tuple[list[Any], tuple[float, ...]]:
    """Each block of whole rows, and its length: NaN where that is not known."""
    if not isinstance(X, da.Array):
        parts = list(X.to_delayed(optimize))  # optimising can join partitions
        return parts, (math.nan,) * len(parts)
    whole_rows = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    return list(whole_rows.to_delayed(optimize).flat), X.chunks[0]


def sample_row(X: Any) -> Any:
    """A made-up row of the same kind, for the checks that need no data."""
    if isinstance(X, da.Array):
        if any(map(math.isnan, X.shape[1:])):
            raise ValueError("The number of columns is not known: call X.compute_chunk_sizes().")
        return np.zeros((1, *X.shape[1:]), X.dtype)
    if not hasattr(X, "columns"):
        raise TypeError(f"Expected a Dask array or data frame, got a {type(X).__name__}.")
    from dask.dataframe.utils import UNKNOWN_CATEGORIES, make_meta, meta_nonempty

    row = meta_nonempty(make_meta(X)).iloc[:1]
    for position, dtype in enumerate(X.dtypes):
        # Dask's stand-in for categories that it does not know is text, whatever they are.
        if UNKNOWN_CATEGORIES in getattr(dtype, "categories", ()):
            row.isetitem(position, [0.0])
    return row


def _length(part: Any) -> int:
    return part.shape[0]


def _lengths(parts: list[Any], sizes: tuple[float, ...]) -> tuple[float, ...]:
    if not any(map(math.isnan, sizes)):
        return sizes
    return dask.compute(*(task(_length, part) for part in parts))


def _as_floats(weights: Any) -> Any:
    return weights.to_numpy(float, na_value=np.nan)


def _split_weights(
    weights: Any, parts: list[Any], sizes: tuple[float, ...], optimize: bool
) -> list[Any]:
    sizes = _lengths(parts, sizes)
    if is_dask_frame(weights) and weights.ndim == 1:
        pieces, lengths = split_rows(weights, optimize)
        weights = da.concatenate(
            [
                da.from_delayed(task(_as_floats, piece), (length,), float)
                for piece, length in zip(pieces, _lengths(pieces, lengths), strict=True)
            ]
        )
    weights = weights.to_dask_array() if is_dask_frame(weights) else da.asarray(weights)
    weights = weights.copy().compute_chunk_sizes() if math.isnan(weights.size) else weights
    if weights.shape != (sum(sizes),):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(sum(sizes),)}.")
    return list(weights.rechunk((sizes,)).to_delayed(optimize))


def _split_with_weights(X: Any, weights: Any) -> tuple[list[Any], list[Any]]:
    if weights is None or np.isscalar(weights):
        parts = split_rows(X)[0]
        return parts, [weights] * len(parts)
    check_same_order(X, weights)
    # Left as they were written, the two plans share their shuffles, which then run once for both.
    optimize = not (is_shuffled(X) or racing_shuffles(X) or is_shuffled(weights))
    parts, sizes = split_rows(X, optimize)
    return parts, _split_weights(weights, parts, sizes, optimize)


def _with_memo(reader: Reader, *args: Any) -> Points | None:
    points = reader(*args)
    return None if points is None else replace(points, memo=Memo())


def _from_row(job: Job, first: int, points: Points) -> Any:
    return job(replace(points, first=first))


class DaskBlocks(Blocks):
    remote = True

    def __init__(self, X: Any, sample_weight: Any, reader: Reader) -> None:
        rows = with_plan(X)
        pairs = enumerate(zip(*_split_with_weights(rows, with_plan(sample_weight)), strict=True))
        read: Any = partial(_with_memo, reader) if _client() else reader
        self._parts = kept([task(partial(read, f"block {b}"), *pair) for b, pair in pairs])
        if not _client() and racing_shuffles(rows):
            # A row's number must name the same row in every pass.
            folder = mkdtemp(prefix="fastunsup-", dir=dask.config.get("temporary-directory", None))
            weakref.finalize(self, shutil.rmtree, folder)
            self._parts = _stored(self._parts, folder)
        summaries = merged([task(summarize_block, part) for part in self._parts]).compute()
        super().__init__(summaries, X.shape[1], reader, sample_weight is not None)

    def run(self, jobs: dict[int, Job], merge: Merge) -> Any:
        results = [
            task(partial(_from_row, job, int(self.starts[b])), self._parts[b])
            for b, job in jobs.items()
        ]
        return merged(results, merge).compute(optimize_graph=False)
