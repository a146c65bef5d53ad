"""An autoencoder's layers."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastunsup_kernels.methods.fitted.coder import coder_state
from fastunsup_kernels.methods.fitted.stages import Layer, Stages
from fastunsup_kernels.methods.network.activation import ELU, IDENTITY, LOGISTIC, RELU, activate
from fastunsup_kernels.runtime import Array, allocate, read_only

from .._data.validation import ValidatedArray, as_floats, check_result
from .._linalg.products import project
from ._scaling import Scaling

# Rows go through the layers this many values at a time, to stay in the last-level cache.
_CHUNK_VALUES = 2**20


def first_layers(sizes: list[int], activation: int, variational: bool, random: Any) -> list[Array]:
    """Random weights that keep the variance from layer to layer (He, Zhang, Ren and Sun, 2015)."""
    layers = []
    code = len(sizes) // 2 - 1
    for number, (inputs, outputs) in enumerate(pairwise(sizes)):
        gain = 2 if activation in (RELU, ELU) and number not in (code, len(sizes) - 2) else 1
        matrix = np.zeros(
            (inputs + 1, outputs * (2 if variational and number == code else 1)), np.float32
        )
        matrix[:inputs, :outputs] = random.normal(
            0, np.sqrt(2 * gain / (inputs + outputs)), (inputs, outputs)
        )
        layers.append(matrix)
    return layers


class Network:
    """The fitted layers, with the input's scaling folded in. It computes in float64."""

    def __init__(
        self, layers: list[Array], scaling: Scaling, activation: int, bounded: bool
    ) -> None:
        half = len(layers) // 2
        self._scaling = scaling
        self._sizes = [len(layer) - 1 for layer in layers] + [len(scaling.scale)]
        kept = [
            layer[:, :size].astype(float)
            for layer, size in zip(layers, self._sizes[1:], strict=True)
        ]
        kept[0][:-1] /= scaling.scale[:, None]
        self._weights = [layer[:-1].T.copy() for layer in kept]
        self._biases = [layer[-1].copy() for layer in kept]
        self._origins = [scaling.origin, *map(np.zeros, self._sizes[1:-1])]
        self._functions = [activation] * len(layers)
        self._functions[half - 1] = IDENTITY
        self._functions[-1] = LOGISTIC if bounded else IDENTITY
        self.encoder, self.decoder, self.whole = range(half), range(half, 2 * half), range(2 * half)

    def _through(self, X: Array, layers: range) -> Array:
        X = X if layers.start else self._scaling.without_strays(X)
        for n in layers:
            X = project(ValidatedArray(as_floats(X, float), 0), self._origins[n], self._weights[n])
            activate(self._functions[n], self._biases[n], X)
        if layers.stop == self.whole.stop:
            X *= self._scaling.output_scale
        return X

    def _chunks(self, n: int) -> list[slice]:
        step = _CHUNK_VALUES // max(self._sizes) + 1
        return [slice(top, top + step) for top in range(0, n, step)]

    def apply(self, X: Array, layers: range) -> Array:
        out = allocate((len(X), self._sizes[layers.stop]), X.dtype)
        for part in self._chunks(len(X)):
            result = self._through(X[part], layers)
            out[part] = check_result(
                result + self._scaling.origin if layers.stop == self.whole.stop else result, X.dtype
            )
        return out

    def errors(self, X: Array, scaled: bool = False) -> Array:
        """Each row's squared distance from its reconstruction; if `scaled`, in inner units."""
        out = np.empty(len(X))
        for part in self._chunks(len(X)):
            residuals = self._through(X[part], self.whole) - (X[part] - self._scaling.origin)
            residuals = residuals / self._scaling.scale if scaled else residuals
            out[part] = np.einsum("ij,ij->i", residuals, residuals)
        return check_result(read_only(out)).copy()

    def _layer(self, n: int) -> Layer:
        return Layer(self._origins[n], self._weights[n], self._biases[n], self._functions[n])

    def encode(self, stages: Stages) -> Layer:
        """Add the encoder but for its last layer, and return that."""
        stages.expect(self._sizes[0])
        stages.clip(self._scaling.low, self._scaling.high, self._scaling.fences)
        for n in self.encoder[:-1]:
            stages.layer(self._layer(n))
        return self._layer(self.encoder[-1])

    def state(self, stages: Stages) -> Any:
        earlier, decoding = Stages(), Stages()
        for n in self.decoder:
            decoding.layer(self._layer(n))
        terms = self._scaling.output_scale, self._scaling.origin, 1
        return coder_state(stages, (earlier, self.encode(earlier)), decoding, terms, 0, 0)
