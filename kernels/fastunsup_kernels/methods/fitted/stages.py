"""What is done to a row before a model sees it: scalers, projections and a network's layers."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...blocks.distance.metrics import HAVERSINE, POLE, embed_rows
from ...runtime import Array, inline, jit, read_only, round_up
from ...vector import element, first_row, lanes, load, on_stack, store
from ..network.activation import IDENTITY, activated
from .columns import PADDING, centered_product, padded

# The most values that a row may have at any stage, which keeps a call's stack to about 1 MiB.
MAX_WIDTH = 2**15
# The same where the row is laid across the lanes of a panel.
MAX_PANEL_WIDTH = 2**12

SUBTRACT, DIVIDE, MULTIPLY, _CLIP, _NORMALIZE, _LAYER = range(6)
# The columns of the table of stages. OPTION is a norm or an activation function.
_KIND, _INPUTS, _OUTPUTS, _START, _OPTION = range(5)
NORMS = "l1", "l2", "max"


def check_width(width: int, most: int = MAX_WIDTH) -> None:
    if width > most:
        raise ValueError(
            f"A compiled model of this kind works on at most {most:,} values at a time, as they "
            f"are kept on the stack, but this one needs {width:,}."
        )


class Layer(NamedTuple):
    """``function((x - origin) @ weights.T + biases)``."""

    origin: Any
    weights: Array
    biases: Any = 0
    function: int = IDENTITY

    def parts(self) -> tuple[Array, Array, Array]:
        """The origin (d,), a column of weights for each output (d, k), and the biases (k,)."""
        k, d = self.weights.shape
        return np.broadcast_to(self.origin, d), self.weights.T, np.broadcast_to(self.biases, k)


class Program(NamedTuple):
    stages: Array  # (stages, 5) int64
    constants: Array


class Stages:
    """Lists the stages in order. `width` is the length of the row after them."""

    def __init__(self) -> None:
        self.width = 0
        self.n_features = 0
        self.widest = 0
        self._table: list[tuple[int, ...]] = []
        self._constants = [np.empty(0)]

    def expect(self, width: int) -> None:
        """Each scaler and model first says how many values it takes."""
        if self.width not in (0, width):
            raise ValueError(f"A step takes {width} features, but is given {self.width}.")
        self.n_features = self.n_features or width
        self._resize(width)

    def _resize(self, width: int) -> None:
        check_width(width)
        self.width = width
        self.widest = max(self.widest, width)

    def _add(self, kind: int, outputs: int, option: int, *constants: Array) -> None:
        self._table.append((kind, self.width, outputs, sum(map(len, self._constants)), option))
        self._constants += [padded(part).ravel() for part in constants]
        self._resize(outputs)

    def apply(self, operation: int, values: Array) -> None:
        """SUBTRACT, DIVIDE or MULTIPLY, in the row's precision, as scikit-learn's scalers do."""
        self._add(operation, self.width, 0, values)

    def clip(self, low: Any, high: Any, fences: tuple[Any, Any]) -> None:
        """Move a value that lies beyond a fence to `low` or `high`."""
        columns = [np.broadcast_to(part, self.width) for part in (*fences, low, high)]
        self._add(_CLIP, self.width, 0, np.column_stack(columns).ravel())

    def normalize(self, norm: str) -> None:
        self._add(_NORMALIZE, self.width, NORMS.index(norm))

    def layer(self, layer: Layer) -> None:
        k, d = layer.weights.shape
        self.expect(d)
        origin, columns, biases = layer.parts()
        self._add(_LAYER, k, layer.function, origin, biases, columns)

    @property
    def keep_missing_values(self) -> bool:
        return all(stage[_KIND] <= _CLIP for stage in self._table)

    def program(self) -> Program:
        table = read_only(np.array(self._table, np.int64).reshape(-1, 5))
        return Program(table, padded(np.concatenate(self._constants)))


@inline
def _rounded(value: float, single: bool) -> float:
    return float(np.float64(np.float32(value))) if single else value


@inline
def _by_column(kind: int, constants: Array, start: int, single: bool, x: Array, d: int) -> None:
    for j in range(d):
        value = element(x, j)
        given = _rounded(element(constants, start + j), single)
        if kind == DIVIDE:
            value /= given
        else:
            value = value - given if kind == SUBTRACT else value * given
        x[np.uintp(j)] = _rounded(value, single)


@inline
def _clip(constants: Array, start: int, x: Array, d: int) -> None:
    for j in range(d):
        at = start + 4 * j
        if element(x, j) < element(constants, at):
            x[j] = element(constants, at + 2)
        elif element(x, j) > element(constants, at + 1):
            x[j] = element(constants, at + 3)


@inline
def _normalize(norm: int, single: bool, x: Array, d: int) -> None:
    length = 0.0
    for j in range(d):
        size = abs(element(x, j))
        length = max(length, size) if norm == 2 else length + (size * size if norm else size)
    length = math.sqrt(length) if norm == 1 else length
    # scikit-learn leaves a row as it is if it is this short.
    if length >= 10 * (2.0**-23 if single else 2.0**-52):
        for j in range(d):
            x[j] = _rounded(element(x, j) / length, single)


@inline
def _layer(stage: Array, constants: Array, x: Array, spare: Array) -> None:
    d = stage[_INPUTS]
    width = round_up(stage[_OUTPUTS], PADDING)
    biases = stage[_START] + round_up(d, PADDING)
    for c in range(0, stage[_OUTPUTS], lanes(x)):
        total = centered_product(
            x, d, constants, stage[_START], constants, biases + width + c, width
        )
        store(spare, c, activated(stage[_OPTION], total + load(constants, biases + c)))
    for c in range(0, stage[_OUTPUTS], lanes(x)):
        store(x, c, load(spare, c))


@jit
def run_stages(program: Program, single: bool, x: Array) -> None:
    """Transform `x` in place. `single` says that the row was float32."""
    spare = on_stack(len(x), np.float64)
    stages, constants = program
    for number in range(len(stages)):
        stage = stages[number]
        kind = stage[_KIND]
        if kind == _LAYER:
            _layer(stage, constants, x, spare)
        elif kind == _NORMALIZE:
            _normalize(stage[_OPTION], single, x, stage[_INPUTS])
        elif kind == _CLIP:
            _clip(constants, stage[_START], x, stage[_INPUTS])
        else:
            _by_column(kind, constants, stage[_START], single, x, stage[_INPUTS])


@jit
def embed_point(kind: int, x: Array, d: int) -> bool:
    """Put `x` in the coordinates of a metric in `EMBEDDED`, and say whether it can be."""
    if kind == HAVERSINE and abs(x[0]) > POLE:
        return False
    embed_rows(kind, first_row(x, d), 0, 1, first_row(x, max(d, 3)))
    return True
