"""A fitted model's row-wise method as a lazy Dask array."""

from functools import partial
from typing import Any

import dask.array as da
from sklearn import get_config

from .._estimator import own_state
from .base import naming_block, parts_of
from .partitions import sample_row, shared, split_rows, task


def _answer(call: Any, empty: tuple[Any, ...], place: str, model: Any, X: Any) -> tuple[Any, ...]:
    if not X.shape[0]:
        return empty
    with naming_block(place):
        return parts_of(call(model, X))


def _call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], model: Any, X: Any) -> Any:
    return getattr(model, name)(X, *args, **kwargs)


def lazy_answers(model: Any, name: str, X: Any, args: Any, kwargs: Any) -> Any:
    chosen = getattr(model, "_sklearn_output_config", {}).get("transform")
    if name == "transform" and (chosen or get_config()["transform_output"]) != "default":
        raise ValueError(
            "A frame as output would gather the Dask rows: use set_output(transform='default')."
        )
    state, model = own_state(model), object.__new__(type(model))  # a copy, which outlives a refit
    vars(model).update(state)
    call = partial(_call, name, args, kwargs)
    example = call(model, sample_row(X))
    empty = tuple(part[:0] for part in parts_of(example))
    (parts, sizes), sent = split_rows(X), shared(model)
    answers = [
        task(partial(_answer, call, empty, f"block {b}"), sent, part)
        for b, part in enumerate(parts)
    ]
    arrays = tuple(
        da.concatenate(
            [
                da.from_delayed(answer[which], (size, *like.shape[1:]), meta=like)
                for answer, size in zip(answers, sizes, strict=True)
            ]
        )
        for which, like in enumerate(empty)
    )
    return arrays if isinstance(example, tuple) else arrays[0]
