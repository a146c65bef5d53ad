"""What any source of blocks can do, given a way to run a job on each."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array

from ..points import Merge, Points
from ..validation import check_rows, check_weight_range, check_weights, dense_rows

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
    spherical: bool = False
    options: dict[str, Any] = field(default_factory=dict)  # of `check_rows`

    def __call__(self, place: str, X: Any, sample_weight: Any) -> Points | None:
        if not X.shape[0]:
            return None
        with naming_block(place):
            rows = check_rows(X, **self.options)
            weights = check_weights(sample_weight, X.shape[0], whole=False)
        return Points.with_weights(rows.astype(self.dtype), weights, self.spherical)


class BlockSummary(NamedTuple):
    size: int
    largest: float
    weight: float
    max_weight: float
    n_counted: int


def summarize_block(points: Points | None) -> list[BlockSummary]:
    if points is None:
        return [BlockSummary(0, 0.0, 0.0, 0.0, 0)]
    max_weight = max(points.max_weight, points.zero_norm_cost / len(points))
    return [
        BlockSummary(len(points), points.largest, points.total_weight, max_weight, points.n_counted)
    ]


def _with_arguments(function: Callable[..., Any], args: tuple[Any, ...], points: Points) -> Any:
    return function(points, *args)


def _rows_at(indices: Array, points: Points) -> list[Any]:
    return [points.X[indices - points.first]]


class Blocks:
    """It has those attributes of `Points` that describe all the rows."""

    # Whether the rows are on other machines, from which nothing may come that grows with them.
    remote: ClassVar[bool]

    def __init__(
        self, summaries: list[BlockSummary], d: int, reader: Reader, weighted: bool
    ) -> None:
        sizes, largest, self.block_weights, max_weight, counted = map(
            np.array, zip(*summaries, strict=True)
        )
        self.starts = np.append(0, np.cumsum(sizes))
        self.shape = int(self.starts[-1]), d
        self.dtype = reader.dtype
        self.largest = float(largest.max())
        self.spherical = reader.spherical
        self.total_weight, self.max_weight = (
            float(self.block_weights.sum()),
            float(max_weight.max()),
        )
        self.n_counted = int(counted.sum())
        self.weighted = not (self.max_weight == 1 and self.total_weight == len(self))
        if not len(self):
            raise ValueError("Found 0 sample(s) in X, while a minimum of 1 is required.")
        if weighted:
            check_weight_range(self.max_weight)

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
