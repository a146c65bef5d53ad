"""Models that encode a row, and perhaps decode it again: PCA, the SVD and the autoencoder."""

from typing import Any, NamedTuple

import numpy as np

from ...runtime import Array, inline, jit, read_only
from ...runtime.sealed import Sealed
from ...vector import lanes, load, on_stack
from .columns import centered_product, padded, put
from .stages import Layer, Program, Stages, run_stages
from .state import seal_state


class Projection(NamedTuple):
    """After the `earlier` stages, the code is ``(x - origin) @ columns + biases``."""

    earlier: Program
    origin: Array
    columns: Array  # (d, padded k)
    biases: Array  # (padded k,)
    k: int


class Coder(NamedTuple):
    """A row's score is `peak`, less the squared lengths of ``code * code_units`` and of
    ``(decoded * gains - (x - origin)) * units``."""

    encoder: Projection
    decoder: Program
    terms: Array  # (3, d): the gains, origin and units
    code_units: Array  # (k,)
    peak: float


def _projection(earlier: Stages, last: Layer) -> Projection:
    program = earlier.program()
    earlier.layer(last)
    origin, weights, biases = last.parts()
    return Projection(program, padded(origin), padded(weights), padded(biases), earlier.width)


def projection_state(stages: Stages, earlier: Stages, last: Layer) -> Sealed:
    encoder = _projection(earlier, last)
    stages.expect(earlier.n_features)
    return seal_state(stages, encoder, earlier.widest)


def coder_state(
    stages: Stages,
    encoding: tuple[Stages, Layer],
    decoding: Stages,
    terms: tuple[Any, Any, Any],
    code_units: Any,
    peak: float,
) -> Sealed:
    encoder = _projection(*encoding)
    stages.expect(decoding.width)
    table = read_only(np.array([np.broadcast_to(part, stages.width) for part in terms], float))
    units = read_only(np.full(encoder.k, code_units, float))
    model = Coder(encoder, decoding.program(), table, units, float(peak))
    return seal_state(stages, model, max(encoding[0].widest, decoding.widest))


@inline
def count_projected(model: Projection) -> int:
    return model.k


@inline
def project_row(model: Projection, x: Array, out: Array) -> bool:
    if len(model.earlier.stages):
        run_stages(model.earlier, False, x)
    d, width = model.columns.shape
    finite = True
    for c in range(0, model.k, lanes(x)):
        codes = centered_product(x, d, model.origin, 0, model.columns, c, width)
        finite &= put(codes + load(model.biases, c), c, out)
    return finite


@inline
def count_codes(model: Coder) -> int:
    return model.encoder.k


@inline
def encode_row(model: Coder, x: Array, out: Array) -> bool:
    return project_row(model.encoder, x, out)


@jit
def score_coded(model: Coder, x: Array) -> float:
    gains, origin, units = model.terms[0], model.terms[1], model.terms[2]
    offsets = on_stack(len(origin), np.float64)
    for j in range(np.uintp(len(origin))):
        offsets[j] = x[j] - origin[j]
    code = on_stack(model.encoder.k, np.float64)
    project_row(model.encoder, x, code)
    total = 0.0
    for c in range(np.uintp(len(code))):
        total += (code[c] * model.code_units[c]) ** 2
        x[c] = code[c]
    run_stages(model.decoder, False, x)
    for j in range(np.uintp(len(origin))):
        total += ((x[j] * gains[j] - offsets[j]) * units[j]) ** 2
    return model.peak - total
