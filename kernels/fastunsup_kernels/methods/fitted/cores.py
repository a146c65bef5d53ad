"""DBSCAN: the cluster of the nearest core within a radius."""

from typing import Any, NamedTuple

import numpy as np

from ...blocks.distance.metrics import EMBEDDED, FROM_SQUARE, TileMetric, is_in
from ...blocks.magnitude import LARGEST
from ...blocks.status import OUT_OF_RANGE
from ...neighbors.point import arena_words, flat_tree, nearest_to, nested_tree, one_query
from ...neighbors.search import ANY_ROW
from ...neighbors.tree import Tree
from ...runtime import Array, inline, jit, read_only
from ...vector import on_stack
from .stages import MAX_PANEL_WIDTH, Stages, check_width, embed_point


class CoresState(NamedTuple):
    """For the metrics in `FROM_SQUARE`. It has the fields of a `FlatTree` of the cores."""

    n_features: int
    room: int
    n_before: int
    stages: Array
    constants: Array
    rows: Array
    order: Array
    nodes: Array
    cuts: Array
    boxes: Array
    slack: float
    slots: Array
    origin: Array
    scale: float
    codes: Array
    lengths: Array
    norms: Array
    status: int
    zero_norms: Array  # by position, under an angular metric; else empty
    labels: Array  # of the cores
    radius: float  # in search units
    n_inputs: int
    kind: int
    p: float


class TiledCoresState(CoresState):
    """For the other metrics of the tile, whose search is other code."""


def cores_state(
    stages: Stages, tree: Tree, zero_norms: Array, labels: Array, radius: float, metric: TileMetric
) -> CoresState:
    check_width(stages.width, MAX_PANEL_WIDTH)
    flat: Any = flat_tree(tree, 0)
    return (CoresState if metric.kind in FROM_SQUARE else TiledCoresState)(
        *stages.fields(),
        *flat,
        read_only(zero_norms.astype(np.uint8)),
        read_only(labels.astype(np.intp)),
        radius,
        stages.width,
        metric.kind,
        float(metric.p),
    )


@jit
def _predict(state: CoresState, metric: TileMetric | None, x: Array) -> int:
    if is_in(state.kind, EMBEDDED) and not embed_point(state.kind, x, state.n_inputs):
        return OUT_OF_RANGE
    for j in range(state.n_inputs):
        if abs(x[j]) > LARGEST:
            return OUT_OF_RANGE
    if not len(state.labels):
        return -1
    arena = on_stack(arena_words(state.rows.shape[1], 1), np.int64)
    batch = one_query(nested_tree(state, metric), x, state.zero_norms, x[0] == x[0], arena)
    core = nearest_to(batch, 1, state.radius, arena)[0][0]
    return -1 if core == ANY_ROW else state.labels[core]


@inline
def predict_core(state: CoresState, x: Array) -> int:
    return _predict(state, None, x)


@inline
def predict_tiled_core(state: TiledCoresState, x: Array) -> int:
    return _predict(state, TileMetric(state.kind, state.p), x)
