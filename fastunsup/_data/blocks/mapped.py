"""A memory-mapped array, of which only one block is ever converted or described at a time."""

import mmap
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from fastunsup_kernels.k_means.seeding import SUMMED_ROWS
from fastunsup_kernels.runtime import Array

from ..points import Merge, Points, drop_unit_weights
from ..validation import ValidatedArray, as_floats, check_weights
from .base import Blocks, Job, Reader, summarize_block

# A block has about this many values, and a file of at most one is treated as any other array.
BLOCK_VALUES = 2**22


def is_large_map(X: Any) -> bool:
    if not (isinstance(X, np.ndarray) and X.size > BLOCK_VALUES and X.ndim == 2):
        return False
    while isinstance(X, np.ndarray | memoryview):
        X = X.base if isinstance(X, np.ndarray) else X.obj
    return isinstance(X, mmap.mmap)


def spans(X: Array) -> list[slice]:
    """In multiples of the rows that k-means++ sums as one, so that its draws stay the same."""
    step = max(BLOCK_VALUES // X.shape[1] // SUMMED_ROWS, 1) * SUMMED_ROWS
    return [slice(top, top + step) for top in range(0, len(X), step)]


def place_of(span: slice) -> str:
    return f"the block that starts at row {span.start}"


class MappedBlocks(Blocks):
    remote = False

    def __init__(self, X: Array, sample_weight: Any, reader: Reader) -> None:
        self.X, self.weights = X, drop_unit_weights(check_weights(sample_weight, len(X)))
        self._spans = spans(X)
        weighted = len(self.weights) > 0
        summaries = [
            summarize_block(
                reader(place_of(span), X[span], self.weights[span] if weighted else None)
            )[0]
            for span in self._spans
        ]
        super().__init__(summaries, X.shape[1], reader, weighted)

    def _block(self, span: slice) -> Points:
        rows = ValidatedArray(
            as_floats(np.require(self.X[span], None, "A"), self.dtype), self.largest
        )
        points = Points.with_weights(rows, self.weights[span], self.spherical)
        points.first = span.start
        return points

    def __iter__(self) -> Iterator[Points]:
        return map(self._block, self._spans)

    def run(self, jobs: dict[int, Job], merge: Merge) -> Any:
        return reduce(merge, (job(self._block(self._spans[b])) for b, job in jobs.items()))
