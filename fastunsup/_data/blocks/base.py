"""What any source of blocks can do, given a way to run a job on each."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array

from ..points import Merge, Points
from ..validation import as_floats, check_rows, check_weight_range, check_weights, dense_rows

Job = Callable[[Points], Any]


@contextmanager
def naming_block(place: str) -> Iterator[None]:
    """An error's row numbers count from the start of its block, so say which that is."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {place}: {error}") from None


def parts_of(result: Any) -> tuple[Any, ...]:
    """A row-wise method returns an array, or a tuple of them."""
    return result if isinstance(result, tuple) else (result,)


@dataclass(frozen=True)
class Reader:
    """From a block as the user has it to `Points`, or to None if it has no rows."""

    dtype: Any
    metric: str
    options: dict[str, Any]

    def __call__(self, place: str, X: Any, sample_weight: Any) -> Points | None:
        if not X.shape[0]:
            return None
        with naming_block(place):
            rows = check_rows(X, **self.options)
            weights = check_weights(sample_weight, X.shape[0], whole=False)
        return Points.weighed(rows._replace(X=as_floats(rows.X, self.dtype)), weights, self.metric)


class Survey(NamedTuple):
    size: int
    largest: float
    weight: float
    heaviest: float
    n_counted: int


def survey(points: Points | None) -> list[Survey]:
    if points is None:
        return [Survey(0, 0.0, 0.0, 0.0, 0)]
    heaviest = max(points.heaviest, points.blank_cost / len(points))
    return [Survey(len(points), points.largest, points.total_weight, heaviest, points.n_counted)]


def _with_arguments(function: Callable[..., Any], args: tuple[Any, ...], points: Points) -> Any:
    return function(points, *args)


def _rows_at(indices: Array, points: Points) -> list[Any]:
    return [points.X[indices - points.first]]


class Blocks:
    """It has those attributes of `Points` that describe all the rows."""

    # Whether the rows are on other machines, from which nothing may come that grows with them.
    remote: ClassVar[bool]

    def __init__(self, surveys: list[Survey], d: int, reader: Reader, weighted: bool) -> None:
        sizes, largest, self.block_weights, heaviest, counted = map(
            np.array, zip(*surveys, strict=True)
        )
        self.starts = np.append(0, np.cumsum(sizes))
        self.shape, self.dtype = (int(self.starts[-1]), d), reader.dtype
        self.largest, self.spherical = float(largest.max()), reader.metric == "cosine"
        self.total_weight, self.heaviest = float(self.block_weights.sum()), float(heaviest.max())
        self.n_counted = int(counted.sum())
        self.weighted = not (self.heaviest == 1 and self.total_weight == len(self))
        if not len(self):
            raise ValueError("Found 0 sample(s) in X, while a minimum of 1 is required.")
        if weighted:
            check_weight_range(self.heaviest)

    def __len__(self) -> int:
        return self.shape[0]

    def run(self, jobs: dict[int, Job], merge: Merge) -> Any:
        """Run each job on the block of that number, and merge the results in order."""
        raise NotImplementedError

    def total(self, function: Callable[..., Any], *args: Any, merge: Merge = operator.add) -> Any:
        """``function(block, *args)``, merged over the blocks. All of these must pickle."""
        filled = np.flatnonzero(np.diff(self.starts)).tolist()
        return self.run(dict.fromkeys(filled, partial(_with_arguments, function, args)), merge)

    def gather(self, indices: Array) -> Any:
        """The rows at these sorted positions."""
        pieces = np.split(indices, indices.searchsorted(self.starts[1:-1]))
        jobs: dict[int, Job] = {b: partial(_rows_at, p) for b, p in enumerate(pieces) if len(p)}
        found = self.run(jobs, operator.add)
        return sparse.vstack(found, "csr") if any(map(sparse.issparse, found)) else np.vstack(found)

    def take(self, indices: Array) -> Array:
        """A dense copy of some rows."""
        distinct, places = np.unique(indices, return_inverse=True)
        return dense_rows(self.gather(distinct), places)
