"""Models that encode a row, and perhaps decode it again: PCA, the SVD and the autoencoder."""

from typing import Any, NamedTuple

import numpy as np

from ...runtime import Array, inline, jit, read_only
from ...vector import on_stack
from .stages import Stages, run_stages, width_after


class ProjectionState(NamedTuple):
    """The stages up to `n_encoding` give the code."""

    n_features: int
    room: int
    n_before: int
    stages: Array
    constants: Array
    n_encoding: int


class CoderState(NamedTuple):
    """The later stages give `decoded`. A row's score is `peak`, less the squared lengths of
    ``(decoded * gains - (x - origin)) * units`` and of ``code * code_units``."""

    n_features: int
    room: int
    n_before: int
    stages: Array
    constants: Array
    n_encoding: int
    terms: Array  # (3, d): the gains, origin and units
    code_units: Array
    peak: float


def coder_state(
    stages: Stages,
    marks: tuple[int, int],
    terms: tuple[Any, Any, Any],
    code_units: Array,
    peak: float,
) -> CoderState:
    """`marks` are the numbers of stages before the encoder and before the decoder."""
    table = np.array([np.broadcast_to(part, stages.width) for part in terms], np.float64)
    units = read_only(np.array(code_units, np.float64))
    return CoderState(*stages.fields(marks[0]), marks[1], read_only(table), units, float(peak))


@inline
def count_codes(state: ProjectionState | CoderState) -> int:
    return width_after(state.stages, state.n_encoding)


@inline
def encode_row(state: ProjectionState | CoderState, x: Array, out: Array) -> bool:
    run_stages(state.stages, state.constants, state.n_before, state.n_encoding, False, x)
    finite = True
    for c in range(np.uintp(len(out))):
        out[c] = x[c]
        finite &= abs(out[c]) < np.inf
    return finite


@jit
def score_coded(state: CoderState, x: Array) -> float:
    gains, origin, units = state.terms[0], state.terms[1], state.terms[2]
    offsets = on_stack(len(origin), np.float64)
    for j in range(np.uintp(len(origin))):
        offsets[j] = x[j] - origin[j]
    run_stages(state.stages, state.constants, state.n_before, state.n_encoding, False, x)
    total = 0.0
    for c in range(np.uintp(len(state.code_units))):
        total += (x[c] * state.code_units[c]) ** 2
    run_stages(state.stages, state.constants, state.n_encoding, len(state.stages), False, x)
    for j in range(np.uintp(len(origin))):
        total += ((x[j] * gains[j] - offsets[j]) * units[j]) ** 2
    return state.peak - total
