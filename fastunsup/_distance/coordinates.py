"""From a metric's name to a `Measure`, and from checked rows to its coordinates."""

import math
from functools import cache
from typing import Any

import numpy as np

from fastunsup_kernels.blocks.distance.metrics import EMBEDDED, Measure, Metric, embed
from fastunsup_kernels.blocks.distance.sparse import unit_rows
from fastunsup_kernels.blocks.magnitude import LARGEST_SINGLE, SMALLEST_SINGLE

from .._data.validation import as_floats, check_magnitude
from .formulas import FORMULAS, check_exponent

METRIC_NAMES = {metric.name.lower(): metric for metric in Metric} | {
    spelling: metric
    for metric, spellings in {
        Metric.EUCLIDEAN: "l2 euclid eu e",
        Metric.SQEUCLIDEAN: "sqeuclid sqe",
        Metric.MANHATTAN: "l1 cityblock cblock cb c",
        Metric.CHEBYSHEV: "infinity chebychev cheby cheb ch",
        Metric.MINKOWSKI: "p pnorm mi m",
        Metric.COSINE: "cos",
        Metric.CORRELATION: "co",
        Metric.HAMMING: "matching hamm ha h",
        Metric.JACCARD: "jacc ja j",
    }.items()
    for spelling in spellings.split()
}
_MINKOWSKI_CASES = {1: Metric.MANHATTAN, 2: Metric.EUCLIDEAN, math.inf: Metric.CHEBYSHEV}
_SPARSE = (Metric.EUCLIDEAN, Metric.SQEUCLIDEAN, Metric.MANHATTAN, Metric.COSINE)
# float32's nearest value to π/2 lies just above it.
_POLE = float(np.float32(math.pi / 2))


def resolve_metric(metric: Any, options: dict[str, Any]) -> Measure:
    if not options and isinstance(metric, str):
        return _without_options(metric)
    return _resolve(metric, options)


@cache
def _without_options(metric: str) -> Measure:
    return _resolve(metric, {})


def _resolve(metric: Any, options: dict[str, Any]) -> Measure:
    if not isinstance(metric, str) or metric.lower() not in METRIC_NAMES:
        names = ", ".join([*(known.name.lower() for known in Metric), *FORMULAS])
        raise ValueError(
            f"Unsupported metric {metric!r}. The metrics here are {names}. "
            "For gower, pass its pairwise_distances as precomputed."
        )
    kind, options, p = METRIC_NAMES[metric.lower()], dict(options), 2.0
    if options.get("w", 0) is None:
        del options["w"]
    if kind == Metric.EUCLIDEAN:
        for hint in "X_norm_squared", "Y_norm_squared":  # direct differences need no norms
            options.pop(hint, None)
        kind = Metric.SQEUCLIDEAN if options.pop("squared", False) else kind
    if kind == Metric.MINKOWSKI:
        p = check_exponent(options.pop("p", p))
        kind = _MINKOWSKI_CASES.get(p, kind)
    if options:
        raise ValueError(f"Metric {metric!r} does not support the options {sorted(options)}.")
    return Measure(int(kind), float(p))


def working_dtype(measure: Measure, dtype: Any, largest: float) -> Any:
    """The dtype to measure in: float32 is widened where its squares would leave its range."""
    if measure.kind in EMBEDDED or measure.kind == Metric.HAMMING:
        return dtype
    check_magnitude(largest)
    if largest == 0 or SMALLEST_SINGLE <= largest <= LARGEST_SINGLE:
        return dtype
    return np.dtype(np.float64)


def coordinates(measure: Measure, X: Any, dtype: Any) -> Any:
    """Checked rows as the kernels of `measure` take them."""
    X, kind = as_floats(X, dtype), measure.kind
    if not isinstance(X, np.ndarray):
        if kind not in _SPARSE:
            raise TypeError(
                f"Metric {Metric(kind).name.lower()!r} does not support sparse input; "
                "euclidean, sqeuclidean, manhattan and cosine do."
            )
        # Cosines come from float64 dot products, which unit rows in float32 would spoil.
        return unit_rows(X.astype(np.float64, copy=False)) if kind == Metric.COSINE else X
    if kind == Metric.HAVERSINE:
        if X.shape[1] != 2:
            raise ValueError(
                f"Haversine distance needs latitude and longitude, got {X.shape[1]} columns."
            )
        if (latitude := np.abs(X[:, 0]).max()) > _POLE:
            raise ValueError(
                f"A latitude of ±{latitude:g} lies outside ±π/2: degrees must be converted to "
                "radians (numpy.radians), with latitude in the first column."
            )
    return embed(kind, X) if kind in EMBEDDED else X
