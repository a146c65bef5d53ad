"""The isolation forest."""

from typing import NamedTuple

from ...runtime import Array, inline
from ..forest.layout import Forest, frozen
from ..forest.score import score_row
from .stages import Stages


class ForestState(NamedTuple):
    """It has the fields of a `Forest` that scoring reads."""

    n_features: int
    room: int
    n_before: int
    stages: Array
    constants: Array
    tests: Array
    thresholds: Array
    children: Array
    lengths: Array
    roots: Array
    depths: Array
    offset: float
    allows_nan: bool


def forest_state(stages: Stages, forest: Forest, offset: float) -> ForestState:
    tests, thresholds, children, lengths, _, _, roots, depths, _, _ = frozen(forest)
    trees = tests, thresholds, children, lengths, roots, depths
    return ForestState(*stages.fields(), *trees, float(offset), stages.keep_missing_values)


@inline
def score_isolated(state: ForestState, x: Array) -> float:
    return score_row(state, x)


@inline
def predict_isolated(state: ForestState, x: Array) -> int:
    return -1 if score_row(state, x) < state.offset else 1
