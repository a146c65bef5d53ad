"""A model behind the stages of its pipeline, and reading a row for it."""

from typing import Any, NamedTuple

import numpy as np

from ...blocks.status import NOT_FINITE, OUT_OF_RANGE, WRONG_SHAPE
from ...runtime import Array, inline, jit
from ...runtime.sealed import Sealed
from ...vector import element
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


@inline
def read_row(state: State, row: Array, x: Array) -> int:
    """Check the row, and write it to `x` as the model takes it. Returns zero or a status."""
    if len(row) != state.n_features:
        return WRONG_SHAPE
    finite = True
    for j in range(np.uintp(len(row))):
        x[j] = row[j]
        finite &= abs(row[j]) < np.inf
    if not finite and _is_refused(x, len(row), state.allows_nan):
        return NOT_FINITE
    if len(state.before.stages):
        run_stages(state.before, row.itemsize == 4, x)
        if _is_refused(x, state.n_inputs, state.allows_nan):
            return OUT_OF_RANGE
    return 0
