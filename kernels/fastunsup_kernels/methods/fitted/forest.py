"""The isolation forest."""

from typing import NamedTuple

from ...runtime import Array, inline
from ...runtime.sealed import Sealed
from ..forest.layout import Forest, frozen
from ..forest.score import score_row
from .stages import Stages
from .state import seal_state


class Isolation(NamedTuple):
    trees: Forest
    offset: float


def forest_state(stages: Stages, trees: Forest, offset: float) -> Sealed:
    return seal_state(stages, Isolation(frozen(trees), float(offset)), allows_nan=True)


@inline
def score_isolated(model: Isolation, x: Array) -> float:
    return score_row(model.trees, x)


@inline
def predict_isolated(model: Isolation, x: Array) -> int:
    return -1 if score_row(model.trees, x) < model.offset else 1
