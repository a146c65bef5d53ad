"""Methods that answer for each row alone, and so can take their rows a block at a time."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from fastunsup_kernels.blocks.select import percentiles
from fastunsup_kernels.runtime import allocate

from ..._base.lazy import is_dask
from ..points import Points
from ..validation import check_weights
from .base import Reader, naming_block, parts_of
from .mapped import BLOCK_VALUES, is_large_map, place_of, spans

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _by_blocks(answer: Callable[[Any], Any], X: Any) -> Any:
    arrays: list[Any] = []
    for span in spans(X):
        with naming_block(place_of(span)):
            result = answer(X[span])
        parts = parts_of(result)
        arrays = arrays or [allocate((len(X), *part.shape[1:]), part.dtype) for part in parts]
        for array, part in zip(arrays, parts, strict=True):
            array[span] = part
    return tuple(arrays) if isinstance(result, tuple) else arrays[0]


def row_wise(method: _Method) -> _Method:
    """Give Dask rows a lazy result, and never convert the whole of a memory-mapped array."""

    @wraps(method)
    def anywhere(self: Any, *args: Any, **kwargs: Any) -> Any:
        X = args[0] if args else kwargs.get("X")
        if (type(X) is np.ndarray and X.size <= BLOCK_VALUES) or not (
            is_dask(X) or is_large_map(X)
        ):
            return method(self, *args, **kwargs)
        kwargs.pop("X", None)
        if not is_dask(X):
            return _by_blocks(lambda rows: method(self, rows, *args[1:], **kwargs), X)
        from .lazy import lazy_answers

        return lazy_answers(self, method.__name__, X, args[1:], kwargs)

    return cast(_Method, anywhere)


def _sum(points: Points) -> float:
    return points.weighted_sum(points.X[:, 0])


def mean_and_weight(values: Any, sample_weight: Any = None) -> tuple[float, float]:
    """The weighted mean of a row-wise result, which may be lazy, and the rows' total weight."""
    if is_dask(values):
        from .partitions import DaskBlocks

        blocks = DaskBlocks(values[:, None], sample_weight, Reader(float))
        return blocks.total(_sum) / blocks.total_weight, blocks.total_weight
    weights = check_weights(sample_weight, len(values))
    if not len(weights):
        return float(values.mean(dtype=float)), len(values)
    return float((values * weights).sum() / weights.sum()), float(weights.sum())


def percentile(values: Any, percent: float) -> float:
    """Of a row-wise result, which may be lazy."""
    if not is_dask(values):
        return float(percentiles(values, percent)[0])
    from .lazy_percentile import lazy_percentile

    return lazy_percentile(values, percent)
