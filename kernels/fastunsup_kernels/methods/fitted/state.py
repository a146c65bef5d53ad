"""A model behind the stages of its pipeline, and reading a row for it."""

from typing import Any, NamedTuple

import numpy as np

from ...blocks.status import NOT_FINITE, OUT_OF_RANGE, WRONG_SHAPE
from ...runtime import Array, by_type, inline, jit
from ...runtime.sealed import Sealed
from ...vector import bits, element, fma, lanes, load_doubles, splat, store
from .columns import PADDING
from .stages import Program, Stages, run_stages


class State(NamedTuple):
    n_features: int
    before: Program
    n_inputs: int  # of the model
    room: int  # the length of `x`
    allows_nan: int
    model: Any


def seal_state(stages: Stages, model: Any, widest: int = 0, allows_nan: bool = False) -> Sealed:
    """`widest` is the most values that the model itself makes of a row."""
    room = max(stages.widest, widest) + PADDING
    missing = int(allows_nan and stages.keep_missing_values)
    return Sealed(State(stages.n_features, stages.program(), stages.width, room, missing, model))


@jit
def _is_refused(x: Array, d: int, allows_nan: int) -> bool:
    refused = False
    for j in range(d):
        value = element(x, j)
        refused |= (abs(value) == np.inf) | ((value != value) & (not allows_nan))
    return refused


@jit
def _prepare(
    before: Program, sizes: tuple[int, int], allows_nan: int, single: bool, x: Array
) -> int:
    if _is_refused(x, sizes[0], allows_nan):
        return NOT_FINITE
    run_stages(before, single, x)
    return OUT_OF_RANGE if _is_refused(x, sizes[1], allows_nan) else 0


@inline
def _copy_contiguous(row: Array, x: Array) -> bool:
    poison = splat(x, 0)
    for j in range(0, len(row), lanes(x)):
        values = load_doubles(row, j, len(row) - j)
        store(x, j, values)
        poison = fma(values, 0, poison)
    return not bits(poison != 0)


@inline
def _copy_strided(row: Array, x: Array) -> bool:
    finite = True
    for j in range(np.uintp(len(row))):
        x[j] = row[j]
        finite &= abs(row[j]) < np.inf
    return finite


# Each says whether all the values are finite.
_copy = by_type(lambda kind: kind.layout == "C", _copy_contiguous, _copy_strided)


@inline
def read_row(state: State, row: Array, x: Array) -> int:
    """Check the row, and write it to `x` as the model takes it. Returns zero or a status."""
    if len(row) != state.n_features:
        return WRONG_SHAPE
    if _copy(row, x) and not len(state.before.stages):
        return 0
    sizes = state.n_features, state.n_inputs
    return _prepare(state.before, sizes, state.allows_nan, row.itemsize == 4, x)
