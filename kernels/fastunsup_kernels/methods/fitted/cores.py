"""DBSCAN: the cluster of the nearest core within a radius."""

from typing import NamedTuple

import numpy as np

from ...blocks.distance.metrics import EMBEDDED, is_in
from ...blocks.magnitude import LARGEST
from ...blocks.status import OUT_OF_RANGE
from ...neighbors.point import arena_words, nearest_to, one_query
from ...neighbors.search import ANY_ROW
from ...neighbors.tree import Tree
from ...runtime import Array, jit, read_only
from ...runtime.sealed import Sealed
from ...vector import on_stack
from .stages import MAX_PANEL_WIDTH, Stages, check_width, embed_point
from .state import seal_state


class CoreSamples(NamedTuple):
    tree: Tree
    zero_norms: Array  # by position, under an angular metric; else empty
    labels: Array
    radius: float  # in search units
    n_inputs: int
    kind: int


def cores_state(
    stages: Stages, tree: Tree, zero_norms: Array, labels: Array, radius: float, kind: int
) -> Sealed:
    check_width(stages.width, MAX_PANEL_WIDTH)
    flags = read_only(zero_norms.astype(np.uint8))
    numbers = read_only(labels.astype(np.intp))
    return seal_state(stages, CoreSamples(tree, flags, numbers, radius, stages.width, kind))


@jit
def predict_core(model: CoreSamples, x: Array) -> int:
    if is_in(model.kind, EMBEDDED) and not embed_point(model.kind, x, model.n_inputs):
        return OUT_OF_RANGE
    for j in range(model.n_inputs):
        if abs(x[j]) > LARGEST:
            return OUT_OF_RANGE
    if not len(model.labels):
        return -1
    arena = on_stack(arena_words(model.tree.rows.shape[1], 1), np.int64)
    batch = one_query(model.tree, x, model.zero_norms, x[0] == x[0], arena)
    core = nearest_to(batch, 1, model.radius, arena)[0][0]
    return -1 if core == ANY_ROW else model.labels[core]
