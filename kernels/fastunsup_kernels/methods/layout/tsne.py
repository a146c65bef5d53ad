"""The forces of t-SNE. van der Maaten, "Accelerating t-SNE using tree-based algorithms", 2014.

Repulsion is Barnes and Hut's: a distant cell acts as one point. The sixteen points of a leaf share
one walk of the tree, whose cells are refitted to the points at every step. Where the picture is
crowded, `mesh` is quicker: it takes the early steps, and from about 100,000 rows all of them.
"""

import math
from typing import NamedTuple

import numpy as np

from ...blocks.distance.sparse import Csr
from ...neighbors.tree import RIGHT, START, STOP, build_tree
from ...runtime import Array, block_range, count_blocks, inline, jit, kernel, read_only
from ...vector import (
    VECTOR_BYTES,
    Vector,
    element,
    empty,
    exp,
    fma,
    lane_sum,
    lanes,
    load_first,
    log,
    maximum,
    minimum,
    splat,
    sqrt,
    store_lanes,
    where,
)
from .mesh import Mesh
from .sources import (
    Axes,
    axes_for,
    close_list,
    get,
    list_neighbors,
    new_sources,
    offset,
    put,
    squared_offset,
)

# The kernel is flat near zero, so a cell may count as this much farther, squared, than it is.
_SOFTENING = 0.25
_NODES_PER_BLOCK = 64
_ROWS_PER_BLOCK = 256
_MIN_GAIN = 0.01
# Older cells have grown to overlap, which costs time but no accuracy.
_STEPS_PER_TREE = 10
# The mesh is as accurate as the tree is at about this angle.
_MESH_ANGLE = 0.4
# A new point takes this many steps of descent, at this rate and momentum.
_PLACING_STEPS = 60
_PLACING_RATE = 0.5
_PLACING_MOMENTUM = 0.7


class Cells(NamedTuple):
    order: Array  # as in the kd-tree
    nodes: Array
    skips: Array  # (nodes,) the node after each one's subtree
    columns: Array  # (axes, n and a vector) the points by position
    boxes: Array  # (nodes, 3, axes): the least, greatest and mean coordinates
    widths: Array  # (nodes,) the longest side, squared


def new_cells(Y: Array) -> Cells:
    """Cells that suit the points as they lie now. `refit` fills them."""
    tree = build_tree(read_only(Y.astype(np.float64)))
    n, dims = Y.shape
    count = len(tree.nodes)
    columns = np.zeros((dims, n + VECTOR_BYTES), np.float32)
    boxes = np.empty((count, 3, dims), np.float32)
    widths = np.empty(count, np.float32)
    return Cells(tree.order, tree.nodes, np.empty(count, np.intp), columns, boxes, widths)


@jit(entry=True)
def refit(cells: Cells, Y: Array) -> None:
    """Reads `Y` (n, axes). Writes the columns, boxes, widths and skips of `cells`."""
    order, nodes, skips, columns, boxes, widths = cells
    for node in range(len(nodes) - 1, -1, -1):
        start = nodes[node, START]
        stop = nodes[node, STOP]
        right = nodes[node, RIGHT]
        widest = 0.0
        skips[node] = skips[right] if right else node + 1
        for j in range(Y.shape[1]):
            if right:
                low = minimum(boxes[node + 1, 0, j], boxes[right, 0, j])
                high = maximum(boxes[node + 1, 1, j], boxes[right, 1, j])
                share = (stop - nodes[right, START]) / (stop - start)
                mean = boxes[node + 1, 2, j] + share * (boxes[right, 2, j] - boxes[node + 1, 2, j])
            else:
                low = np.float32(np.inf)
                high = np.float32(-np.inf)
                mean = 0.0
                for position in range(np.uintp(start), np.uintp(stop)):
                    x = columns[j, position] = element(Y, order[position] * Y.shape[1] + j)
                    low = minimum(low, x)
                    high = maximum(high, x)
                    mean = mean + x
                mean /= stop - start
            boxes[node, 0, j] = low
            boxes[node, 1, j] = high
            boxes[node, 2, j] = mean
            widest = maximum(widest, high - low)
        widths[node] = widest * widest


def fitted_cells(Y: Array) -> Cells:
    cells = new_cells(Y)
    refit(cells, Y)
    return cells


@inline
def _list_cells(
    axes: Axes, cells: Cells, low: Array, high: Array, angle: float, sources: Array
) -> int:
    """Everything, as a box sees it: cells that span less than `angle`, and the others' points."""
    node = 0
    count = 0
    dims = len(axes)
    limit = np.float32(angle * angle)
    while node < len(cells.skips):
        square = np.float32(_SOFTENING)
        for j in range(dims):
            center = sources[j, np.uintp(count)] = element(cells.boxes, (3 * node + 2) * dims + j)
            gap = center - minimum(maximum(center, element(low, j)), element(high, j))
            square += gap * gap
        start = element(cells.nodes, 5 * node + START)
        stop = element(cells.nodes, 5 * node + STOP)
        far = element(cells.widths, node) < limit * square
        after = int(element(cells.skips, node))
        sources[dims, np.uintp(count)] = stop - start
        if not far and after == node + 1:
            for at in range(0, stop - start, lanes(sources)):
                for j in range(dims):
                    put(sources, j, count + at, get(cells.columns, j, start + at))
                put(sources, dims, count + at, splat(sources, 1))
            count += stop - start
        count = count + far
        node = after if far else node + 1
    close_list(sources, count)
    return count


@inline
def _closeness(axes: Axes, sources: Array, at: int, Y: Array, i: int) -> tuple[Vector, Vector]:
    """``1 / (1 + square / freedom)``, and Student's density, which is a power of it."""
    freedom = max(len(axes) - 1, 1)
    square = squared_offset(axes, sources, at, Y, i)
    inverse = 1 / (square + 1 if freedom == 1 else fma(square, 1 / freedom, 1))
    if freedom <= 2:
        return inverse, inverse if freedom == 1 else inverse * sqrt(inverse)
    return inverse, exp(log(inverse) * ((freedom + 1) / 2))


@inline
def _sum_forces(
    axes: Axes, sources: Array, count: int, repel: bool, Y: Array, i: int, out: Array
) -> float:
    """Write the force on point `i` to ``out[i]``. For repulsion, return the summed density."""
    dims = len(axes)
    second = min(1, len(axes) - 1)
    total = x = y = splat(sources, 0)
    for at in range(0, count, lanes(sources)):
        inverse, density = _closeness(axes, sources, at, Y, i)
        mass = get(sources, dims, at) * density if repel else get(sources, dims, at)
        total = total + mass
        pull = mass * inverse
        x = fma(pull, offset(sources, 0, at, Y, i), x)
        y = fma(pull, offset(sources, second, at, Y, i), y)
        if dims > 2:  # two axes have registers, and the others a loop each
            put(sources, dims + 1, at, pull)
    out[i, 0], out[i, second] = lane_sum(x), lane_sum(y)
    for j in range(2, dims):
        x = splat(sources, 0)
        for at in range(0, count, lanes(sources)):
            x = fma(get(sources, dims + 1, at), offset(sources, j, at, Y, i), x)
        out[i, j] = lane_sum(x)
    return lane_sum(total)


@inline
def _without_own(axes: Axes, sources: Array, count: int, Y: Array, i: int, total: float) -> float:
    """A point's own density is 1. If it lies far from all others, that would drown theirs."""
    if total > 1.01:
        return total - 1.0
    others = splat(sources, 0)
    for at in range(0, count, lanes(sources)):
        density = _closeness(axes, sources, at, Y, i)[1]
        others += where(density < 0.5, density * get(sources, len(axes), at), 0)
    return lane_sum(others)


@kernel
def _repel(
    block: int, axes: Axes, cells: Cells, angle: float, Y: Array, out: Array, totals: Array
) -> None:
    """The repulsion on the points of the leaves among a block of nodes.

    Reads `cells` and `Y` (n, axes). Writes `out` (n, axes), and the sum of those points' densities
    to `totals` (blocks,).
    """
    first, stop = block_range(block, _NODES_PER_BLOCK, len(cells.nodes))
    sources = new_sources(axes, len(Y))
    totals[block] = 0.0
    for node in range(first, stop):
        if not cells.nodes[node, RIGHT]:
            count = _list_cells(
                axes, cells, cells.boxes[node, 0], cells.boxes[node, 1], angle, sources
            )
            for position in range(cells.nodes[node, START], cells.nodes[node, STOP]):
                i = np.intp(cells.order[position])
                total = _sum_forces(axes, sources, count, True, Y, i, out)
                totals[block] += _without_own(axes, sources, count, Y, i, total)


@kernel
def _attract(block: int, axes: Axes, P: Csr, most: int, Y: Array, out: Array, costs: Array) -> None:
    """The attraction on a block of points, which have at `most` that many neighbours each.

    Reads `P` (n, n) and `Y` (n, axes). Writes `out` (n, axes) and, unless it is empty,
    `costs` (blocks,).
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(Y))
    sources = new_sources(axes, most)
    cost = 0.0
    for i in range(first, stop):
        count = list_neighbors(axes, P, i, Y, sources)
        _sum_forces(axes, sources, count, False, Y, i, out)
        for at in range(0, count if len(costs) else 0, lanes(sources)):
            p = get(sources, len(axes), at)
            density = _closeness(axes, sources, at, Y, i)[1]
            cost += lane_sum(where(p > 0, p * log(p / maximum(density, 1e-30)), 0))
    if len(costs):
        costs[block] = cost


@jit(entry=True)
def take_step(
    Y: Array,
    pulls: Array,
    pushes: Array,
    factors: tuple[float, float],
    rate: float,
    momentum: float,
    state: Array,
) -> float:
    """Descend with a gain for each coordinate (Jacobs, 1988). Returns the step's squared length.

    Reads `pulls` and `pushes` (n, axes). Updates `Y` (n, axes), and `state` from `new_state`.
    """
    total = splat(Y, 0)
    size = Y.size
    for at in range(0, size, lanes(Y)):
        gradient = (
            load_first(Y, pulls, at, size - at) * factors[0]
            - load_first(Y, pushes, at, size - at) * factors[1]
        )
        speed = get(state, 0, at)
        gain = get(state, 1, at)
        gain = maximum(where(speed * gradient < 0, gain + 0.2, gain * 0.8), _MIN_GAIN)
        gradient *= gain
        speed = speed * momentum - gradient * rate
        total = fma(gradient, gradient, total)
        put(state, 0, at, speed)
        put(state, 1, at, gain)
        store_lanes(Y, at, load_first(Y, Y, at, size - at) + speed, 0, size - at)
    return lane_sum(total)


def new_state(Y: Array) -> Array:
    """The speeds and gains of `take_step`."""
    return np.repeat(np.array([[0], [1]], np.float32), Y.size + VECTOR_BYTES, axis=1)


class Forces:
    """The gradient of the divergence is ``factor * (pulls - pushes / total)``."""

    def __init__(self, P: Csr, dims: int, angle: float) -> None:
        self._P, self._axes, self._angle = P, axes_for(dims), float(angle)
        self._most = int(np.diff(P.indptr).max())
        self._age = _STEPS_PER_TREE
        self.pulls, self.pushes = np.empty((2, len(P.indptr) - 1, dims), np.float32)
        self.factor = 2 + 2 / max(dims - 1, 1)
        self.total = 1.0

    def _repel(self, Y: Array) -> float:
        """By the mesh or by the tree, whichever is estimated to be quicker."""
        n = len(Y)
        self._age = self._age + 1
        cost = n * (9 * math.log2(n) if self._angle else 0.2 * n)
        if (
            len(self._axes) == 2
            and self._angle >= _MESH_ANGLE
            and (mesh := Mesh(Y)).nanoseconds < cost
        ):
            return mesh.repel(self.pushes)
        if self._age >= _STEPS_PER_TREE:
            self._cells = new_cells(Y)
            self._age = 0
        totals = np.empty(count_blocks(len(self._cells.nodes), _NODES_PER_BLOCK))
        refit(self._cells, Y)
        _repel(len(totals), 2 * cost, self._axes, self._cells, self._angle, Y, self.pushes, totals)
        return float(totals.sum())

    def update(self, Y: Array, with_cost: bool) -> float:
        """Set the forces on `Y`, and return the divergence if asked."""
        blocks = count_blocks(len(Y), _ROWS_PER_BLOCK)
        self.total = max(self._repel(Y), 1e-30)
        costs = np.empty(blocks * with_cost)
        _attract(blocks, len(self._P.data), self._axes, self._P, self._most, Y, self.pulls, costs)
        return float(costs.sum()) + math.log(self.total)


@kernel
def _place(
    block: int, axes: Axes, P: Csr, cells: Cells, angle: float, Y: Array, new: Array
) -> None:
    """Place one new point, which moves alone among the fitted ones. Poličar et al., 2021.

    Reads `P` (m, n), `cells` and `Y` (n, axes). Writes a row of `new` (m, axes).
    """
    near = new_sources(axes, P.indptr[1])
    sources = new_sources(axes, len(Y))
    point = new[block : block + 1]
    found = list_neighbors(axes, P, block, Y, near)
    pull = empty(point.shape, Y)
    push = empty(point.shape, Y)
    speed = empty(point.shape, Y)
    for j in range(len(axes)):
        point[0, j] = near[j, 0]
        speed[0, j] = 0.0
    for _ in range(_PLACING_STEPS):
        count = _list_cells(axes, cells, point[0], point[0], angle, sources)
        total = max(_sum_forces(axes, sources, count, True, point, 0, push), 1e-30)
        _sum_forces(axes, near, found, False, point, 0, pull)
        for j in range(len(axes)):
            speed[0, j] = _PLACING_MOMENTUM * speed[0, j] - _PLACING_RATE * (
                pull[0, j] - push[0, j] / total
            )
            point[0, j] += speed[0, j]


def place(P: Csr, cells: Cells, angle: float, Y: Array) -> Array:
    """New points, from the weights of their neighbours in `Y`: equally many, the nearest first."""
    new = np.empty((len(P.indptr) - 1, Y.shape[1]), np.float32)
    _place(len(new), 1e5 * len(new), axes_for(Y.shape[1]), P, cells, float(angle), Y, new)
    return new
