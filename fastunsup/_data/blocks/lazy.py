"""A fitted model's row-wise method as a lazy Dask array."""

from functools import partial
from operator import itemgetter
from typing import Any

import dask.array as da

from ..._base.estimator import own_state
from ..._base.sklearn_internals import transform_output
from ..shuffles import is_shuffled, with_plan
from .base import naming_block, parts_of
from .partitions import on_one_thread, sample_row, shared, split_rows, task


def _answer(call: Any, empty: tuple[Any, ...], place: str, model: Any, X: Any) -> tuple[Any, ...]:
    if not X.shape[0]:
        return empty
    with naming_block(place):
        return parts_of(call(model, X))


def _call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], model: Any, X: Any) -> Any:
    return getattr(model, name)(X, *args, **kwargs)


def _indexed_answer(answer: Any, as_array: bool, X: Any, model: Any, partition_info: Any) -> Any:
    from .aligned import as_table

    rows = X.to_numpy() if as_array else X
    parts = on_one_thread(answer, f"block {partition_info['number']}", model, rows)
    return tuple(as_table(part, X.index) for part in parts)


def _aligned_answers(answer: Any, empty: tuple[Any, ...], model: Any, X: Any) -> list[Any]:
    from .aligned import AlignedArray, as_table

    step = partial(_indexed_answer, answer, isinstance(X, da.Array))
    tuples = with_plan(X).map_partitions(step, model, meta=(None, object), enforce_metadata=False)
    return [
        AlignedArray.of(
            tuples.map_partitions(itemgetter(which), meta=as_table(like), enforce_metadata=False),
            like,
        )
        for which, like in enumerate(empty)
    ]


def _block_answers(answer: Any, empty: tuple[Any, ...], model: Any, X: Any) -> list[Any]:
    parts, sizes = split_rows(X)
    answers = [task(partial(answer, f"block {b}"), model, part) for b, part in enumerate(parts)]
    return [
        da.concatenate(
            [
                da.from_delayed(found[which], (size, *like.shape[1:]), meta=like)
                for found, size in zip(answers, sizes, strict=True)
            ]
        )
        for which, like in enumerate(empty)
    ]


def lazy_answers(model: Any, name: str, X: Any, args: Any, kwargs: Any) -> Any:
    if name == "transform" and transform_output(model) != "default":
        raise ValueError(
            "A frame as output would gather the Dask rows: use set_output(transform='default')."
        )
    state = own_state(model)
    model = object.__new__(type(model))  # a copy, which outlives a refit
    vars(model).update(state)
    call = partial(_call, name, args, kwargs)
    example = call(model, sample_row(X))
    empty = tuple(part[:0] for part in parts_of(example))
    make = _aligned_answers if is_shuffled(with_plan(X)) else _block_answers
    arrays = make(partial(_answer, call, empty), empty, shared(model), X)
    return tuple(arrays) if isinstance(example, tuple) else arrays[0]
