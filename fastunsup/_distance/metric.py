"""From a metric as users give it to a `ResolvedMetric`. No other file reads a metric's name."""

import math
from functools import lru_cache, partial
from numbers import Real
from typing import Any, NamedTuple

from fastunsup_kernels.blocks.distance.metrics import (
    ANGULAR,
    BINARY,
    BRAYCURTIS,
    CANBERRA,
    CHEBYSHEV,
    COSINE,
    DICE,
    EMBEDDED,
    EUCLIDEAN,
    FROM_SQUARE,
    GOWER,
    HAMMING,
    JACCARD,
    MAHALANOBIS,
    MANHATTAN,
    MINKOWSKI,
    N_KINDS,
    NAN_EUCLIDEAN,
    ROGERSTANIMOTO,
    RUSSELLRAO,
    SOKALSNEATH,
    SQEUCLIDEAN,
    WEIGHTED_GOWER,
    YULE,
    Family,
    Metric,
    TileMetric,
)

from .._data.validation import ValidatedArray, check_rows, keeping_halves
from .gower import CodedRows, GowerCoding

# Kinds that the kernels never see.
SEUCLIDEAN, _PRECOMPUTED, _FUNCTION, _UNKNOWN = range(N_KINDS, N_KINDS + 4)

# These may be in any case.
METRIC_NAMES = {metric.name.lower(): int(metric) for metric in Metric} | {
    spelling: int(metric)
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
# The metrics that only a formula computes, and the options that each takes.
FORMULAS = {
    "dice": (DICE, ("w",)),
    "rogerstanimoto": (ROGERSTANIMOTO, ("w",)),
    "russellrao": (RUSSELLRAO, ("w",)),
    "sokalsneath": (SOKALSNEATH, ("w",)),
    "yule": (YULE, ("w",)),
    "braycurtis": (BRAYCURTIS, ("w",)),
    "canberra": (CANBERRA, ("w",)),
    "seuclidean": (SEUCLIDEAN, ("V",)),
    "mahalanobis": (MAHALANOBIS, ("V", "VI")),
    "nan_euclidean": (NAN_EUCLIDEAN, ()),
}
# With weights, a formula computes these too.
WEIGHTED_FORMULAS = {
    "minkowski": (MINKOWSKI, ("w", "p")),
    "euclidean": (EUCLIDEAN, ("w",)),
    "sqeuclidean": (SQEUCLIDEAN, ("w",)),
    "cityblock": (MANHATTAN, ("w",)),
    "chebyshev": (CHEBYSHEV, ("w",)),
    "hamming": (HAMMING, ("w",)),
}
_ALL_FORMULAS = FORMULAS | WEIGHTED_FORMULAS
_OTHER_NAMES = {"precomputed": _PRECOMPUTED, "gower": GOWER} | {
    name: kind for name, (kind, _) in FORMULAS.items()
}
_MINKOWSKI_CASES: dict[Any, int] = {1: MANHATTAN, 2: EUCLIDEAN, math.inf: CHEBYSHEV}
# scikit-learn's hints, which direct differences do not need.
_NORMS = "X_norm_squared", "Y_norm_squared"

_SPARSE = Family.of(EUCLIDEAN, SQEUCLIDEAN, MANHATTAN, COSINE, JACCARD)
_SCALE_FREE = EMBEDDED | BINARY | Family.of(HAMMING, CANBERRA)
_OVERLAPS = ANGULAR | Family.of(JACCARD, DICE, BRAYCURTIS, RUSSELLRAO, SOKALSNEATH)


class ResolvedMetric(NamedTuple):
    """A metric, and the answers to questions about it.

    Resolving refuses nothing, so that an estimator with bad parameters still has tags. A bad name
    or option is refused when the metric is first used, through `tile` or `formula_options`.
    """

    given: Any  # the user's name or function
    options: dict[str, Any]
    kind: int  # in the kernels' numbering; Minkowski's at an exponent of 2 is EUCLIDEAN
    by_formula: bool
    coding: GowerCoding | None = None  # what Gower's distance has learned: see `fitted_to`

    def fitted_to(self, *tables: ValidatedArray | None) -> "ResolvedMetric":
        """The metric of these rows. Gower's then reads and weighs any others as it did them."""
        if not self.gower:
            return self
        for rows in tables:
            if isinstance(rows, CodedRows):
                return self._replace(coding=rows.coding)
        if self.coding:
            return self
        raise ValueError(
            "Metric 'gower' is not supported here: pass its pairwise_distances as precomputed."
        )

    @property
    def by_tile(self) -> bool:
        """Whether the distance tile measures it."""
        return not (self.by_formula or self.precomputed or self.by_function)

    @property
    def by_function(self) -> bool:
        return self.kind == _FUNCTION

    @property
    def precomputed(self) -> bool:
        return self.kind == _PRECOMPUTED

    @property
    def gower(self) -> bool:
        return self.kind == GOWER

    @property
    def euclidean(self) -> bool:
        return self.kind == EUCLIDEAN and not self.by_formula

    @property
    def angular(self) -> bool:
        """Whether a row of zero norm has no place among the others."""
        return self.kind in ANGULAR

    @property
    def from_square(self) -> bool:
        """Whether it ranks pairs as the Euclidean distance does in its coordinates."""
        return self.kind in FROM_SQUARE and not self.by_formula

    @property
    def fits_tree(self) -> bool:
        """Whether a kd-tree can index dense rows under it, with no coding learned from them."""
        return self.by_tile and not self.gower

    @property
    def binary(self) -> bool:
        return self.kind in BINARY

    @property
    def scale_free(self) -> bool:
        """Whether values of any magnitude can be measured without overflow."""
        return self.kind in _SCALE_FREE

    @property
    def measures_overlap(self) -> bool:
        """Whether rows with nothing in common are 1 apart."""
        return self.kind in _OVERLAPS

    @property
    def allows_nan(self) -> bool:
        return self.kind == NAN_EUCLIDEAN

    @property
    def accepts_sparse(self) -> bool:
        return self.kind in _SPARSE and not self.by_formula

    @property
    def takes_exponent(self) -> bool:
        return _named_kind(self.given) == MINKOWSKI

    @property
    def effective(self) -> Any:
        """As scikit-learn reports it: "minkowski" takes the name of its special cases."""
        renamed = self.given == "minkowski" and not self.by_formula
        return Metric(self.kind).name.lower() if renamed else self.given

    @property
    def exponent(self) -> float:
        p = self.options.get("p", 2.0)
        if p is None and self.by_formula:
            return 2.0
        if not (isinstance(p, Real) and float(p) > 0):
            raise ValueError(f"p must be greater than 0, got {p!r}.")
        return float(p)

    @property
    def tile(self) -> TileMetric:
        if self.kind == _UNKNOWN:
            raise self.unsupported()
        if self.coding and self.coding.weights is not None:
            return TileMetric(WEIGHTED_GOWER)
        if not self.options or self.gower:
            return TileMetric(self.kind)
        taken = {EUCLIDEAN: ("squared", *_NORMS), MINKOWSKI: ("p",)}
        unweighted = ("w",) if self.options.get("w") is None else ()
        self._check_options(self.options, *taken.get(_named_kind(self.given), ()), *unweighted)
        return TileMetric(self.kind, self.exponent)

    def formula_options(self) -> dict[str, Any]:
        """Those that are not None."""
        options = {name: value for name, value in self.options.items() if value is not None}
        self._check_options(options, *_ALL_FORMULAS[self.given][1])
        return options

    def _check_options(self, options: dict[str, Any], *taken: str) -> None:
        if unknown := sorted(options.keys() - taken):
            raise ValueError(f"Metric {self.given!r} does not support the options {unknown}.")

    def unsupported(self) -> ValueError:
        names = ", ".join([*(known.name.lower() for known in Metric), *FORMULAS, "gower"])
        return ValueError(f"Unsupported metric {self.given!r}. The metrics are {names}.")

    def check_rows(self, X: Any, name: str = "X", allow: Any = None) -> ValidatedArray:
        """Numbers, precomputed distances or a mixed table, in a form that this metric can take."""
        if self.gower:
            return (self.coding or GowerCoding(X, self.options)).encode(X)
        return check_rows(
            X,
            accept_sparse=True,
            dense_frames=not self.accepts_sparse,
            keep_zeros=self.precomputed,
            allow=allow or ("nan" if self.allows_nan else None),
            name=name,
        )

    def check_searched_rows(self, X: Any, allow: Any = None) -> ValidatedArray:
        """`check_rows`, for an index, which needs no float64 copy of float16 rows."""
        read = partial(self.check_rows, allow=allow) if allow else self.check_rows
        return read(X) if self.gower else keeping_halves(read, X)

    def set_tags(self, tags: Any) -> Any:
        """Tell scikit-learn's checks and searches whether `X` is a matrix of distances."""
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.precomputed
        return tags


def _named_kind(metric: Any) -> int:
    if not isinstance(metric, str):
        return _FUNCTION if callable(metric) else _UNKNOWN
    return METRIC_NAMES.get(metric.lower(), _OTHER_NAMES.get(metric, _UNKNOWN))


def _resolve(metric: Any, options: dict[str, Any]) -> ResolvedMetric:
    kind = _named_kind(metric)
    formulas = FORMULAS if options.get("w") is None else _ALL_FORMULAS
    if kind == MINKOWSKI:
        p = options.get("p")
        kind = _MINKOWSKI_CASES.get(p if isinstance(p, Real) else 2, kind)
    elif kind == EUCLIDEAN and options.get("squared"):
        kind = SQEUCLIDEAN
    return ResolvedMetric(metric, options, kind, isinstance(metric, str) and metric in formulas)


@lru_cache(maxsize=64)
def _without_options(metric: str) -> ResolvedMetric:
    return _resolve(metric, {})


def resolve_metric(metric: Any, options: dict[str, Any] | None = None) -> ResolvedMetric:
    if not options and isinstance(metric, str):
        return _without_options(metric)
    return _resolve(metric, dict(options or {}))


EUCLIDEAN_DISTANCE = resolve_metric("euclidean")
SQUARED_DISTANCE = resolve_metric("sqeuclidean")
PRECOMPUTED_DISTANCE = resolve_metric("precomputed")
