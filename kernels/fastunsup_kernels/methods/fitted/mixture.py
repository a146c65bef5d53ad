"""Gaussian and binomial mixtures."""

import math
from typing import NamedTuple

import numpy as np

from ...blocks.status import OUT_OF_RANGE
from ...runtime import Array, inline, jit, read_only
from ...runtime.sealed import Sealed
from ...vector import (
    bits,
    element,
    exp,
    fma,
    lane_max,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    maximum,
    on_stack,
    splat,
    store,
    trailing_zeros,
    where,
)
from ..mixture.binomial import Binomials, log_coefficient
from ..mixture.gaussian import Gaussians
from .columns import centered_product, padded, put
from .stages import Stages, check_width
from .state import seal_state

_TRIANGULAR, _FULL, _DIAGONAL, _BINOMIAL = range(4)


class Mixture(NamedTuple):
    """With matrices, each lane is a column of a component's factor. Otherwise it is a component."""

    form: int
    k: int
    peaks: Array  # (padded k,): each weighted log-density at its mean, or of a row of zeros
    means: Array  # (k, d) with matrices; (d, padded k) if diagonal; if binomial, zeros and trials
    factors: Array  # (k or 1, d, padded d) with matrices; else (1, d, padded k), if binomial odds


def _state(stages: Stages, form: int, peaks: Array, means: Array, factors: Array) -> Sealed:
    check_width(len(peaks))
    model = Mixture(form, len(peaks), padded(peaks, -np.inf), means, padded(factors))
    return seal_state(stages, model)


def gaussians_state(stages: Stages, model: Gaussians) -> Sealed:
    weights, means, factors, offsets = model
    diagonal = factors.shape[1] == 1
    scales = factors[:, 0] if diagonal else factors.diagonal(0, 1, 2)
    with np.errstate(divide="ignore"):
        peaks = np.log(weights) + np.log(scales / math.sqrt(2 * math.pi)).sum(axis=1)
    peaks += offsets if len(offsets) else 0.0
    if diagonal:
        return _state(stages, _DIAGONAL, peaks, padded(means.T), scales.T[None])
    form = _FULL if np.tril(factors, -1).any() else _TRIANGULAR
    return _state(stages, form, peaks, read_only(means.copy()), factors)


def binomials_state(stages: Stages, model: Binomials, trials: Array) -> Sealed:
    means = read_only(np.array([0 * trials, trials], np.float64))
    return _state(
        stages, _BINOMIAL, model.base_logs[: model.k], means, model.odds[None, :, : model.k]
    )


@inline
def _by_matrices(model: Mixture, x: Array, joint: Array) -> None:
    n_factors, d, width = model.factors.shape
    for first in range(0, model.k, lanes(x)):
        squares = splat(x, 0)
        for c in range(first, min(first + lanes(x), model.k)):
            total = splat(x, 0)
            for j in range(0, d, lanes(x)):
                depth = min(j + lanes(x), d) if model.form == _TRIANGULAR else d
                at = min(c, n_factors - 1) * d * width + j
                z = centered_product(x, depth, model.means, c * d, model.factors, at, width)
                total = fma(z, z, total)
            squares = where(lane_numbers(x) == c - first, splat(x, lane_sum(total)), squares)
        store(joint, first, fma(squares, -0.5, load(model.peaks, first)))


@inline
def _by_diagonals(model: Mixture, x: Array, joint: Array) -> None:
    _, d, width = model.factors.shape
    for c in range(0, model.k, lanes(x)):
        total = other = splat(x, 0)
        for j in range(d):
            at = c + j * width
            z = (load(model.means, at) - element(x, j)) * load(model.factors, at)
            total, other = other, fma(z, z, total)
        store(joint, c, fma(total + other, -0.5, load(model.peaks, c)))


@jit
def _by_counts(model: Mixture, x: Array, joint: Array) -> float:
    _, d, width = model.factors.shape
    shared = 0.0
    for j in range(d):
        shared += log_coefficient(element(model.means, d + j), element(x, j))
    for c in range(0, model.k, lanes(x)):
        odds = centered_product(x, d, model.means, 0, model.factors, c, width)
        store(joint, c, odds + load(model.peaks, c))
    return shared


@inline
def _log_joint(model: Mixture, x: Array, joint: Array) -> tuple[float, float]:
    """Fill `joint`, but for a term that all share. Returns its greatest entry, and that term."""
    shared = 0.0
    if model.form == _BINOMIAL:
        shared = _by_counts(model, x, joint)
    elif model.form == _DIAGONAL:
        _by_diagonals(model, x, joint)
    else:
        _by_matrices(model, x, joint)
    top = splat(x, -np.inf)
    for c in range(0, model.k, lanes(x)):
        top = maximum(load(joint, c), top)
    return lane_max(top), shared


@inline
def _exponentiate(joint: Array, k: int, top: float) -> float:
    total = splat(joint, 0)
    for c in range(0, k, lanes(joint)):
        store(joint, c, exp(load(joint, c) - top))
        total += load(joint, c)
    return lane_sum(total)


@inline
def predict_component(model: Mixture, x: Array) -> int:
    joint = on_stack(len(model.peaks), np.float64)
    top, shared = _log_joint(model, x, joint)
    for c in range(0, model.k if abs(top + shared) < np.inf else 0, lanes(x)):
        found = bits(load(joint, c) == top)
        if found:
            return c + trailing_zeros(found)
    return OUT_OF_RANGE


@inline
def score_mixed(model: Mixture, x: Array) -> float:
    joint = on_stack(len(model.peaks), np.float64)
    top, shared = _log_joint(model, x, joint)
    return top + math.log(_exponentiate(joint, model.k, top)) + shared


@inline
def responsibilities(model: Mixture, x: Array, out: Array) -> bool:
    joint = on_stack(len(model.peaks), np.float64)
    top, shared = _log_joint(model, x, joint)
    total = _exponentiate(joint, model.k, top)
    for c in range(0, model.k, lanes(x)):
        put(load(joint, c) / total, c, out)
    return abs(top + shared + total) < np.inf


@inline
def count_components(model: Mixture) -> int:
    return model.k
