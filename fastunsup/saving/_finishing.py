"""For each estimator that needs it: checks across its loaded fields, and what they imply."""

import math
from itertools import pairwise
from typing import Any

from fastunsup_kernels.methods.layout.tsne import new_cells, refit
from fastunsup_kernels.methods.network.activation import ACTIVATIONS

from .._base.fields import (
    Floats,
    ListOf,
    Number,
    Sizes,
    Whole,
    require,
)
from .._data.validation import check_rows
from .._distance.formulas import allows_nan
from .._distance.precomputed import is_precomputed
from .._search.index import Index
from ..association import Itemsets
from ..decomposition._kernel_matrix import KINDS
from ..neural._network import Network
from ._structures import check_merges


def _check_width(index: Index, sizes: Sizes) -> None:
    fits = sizes["w"] == sizes["d"] or (is_precomputed(index.metric) and not sizes["w"])
    require(fits, "has an index of other features.")
    require(allows_nan(index.metric) or not math.isnan(index.rows.largest), "has indexed NaN.")


def indexed(model: Any, sizes: Sizes) -> None:
    _check_width(model._index, sizes)


def dbscan(model: Any, sizes: Sizes) -> None:
    _check_width(model._cores, sizes)


def hdbscan(model: Any, sizes: Sizes) -> None:
    indexed(model, sizes)
    require(model._min_samples <= sizes["n"] == model._finite.sum(), "has too few finite rows.")


def agglomerative(model: Any, sizes: Sizes) -> None:
    check_merges(model._children)


def kmedoids(model: Any, sizes: Sizes) -> None:
    if model._coding is None:
        given = is_precomputed(model.metric)
        require(not given or model.medoid_indices_.max() < sizes["d"], "has unknown medoids.")
        if not given:
            Floats("c d").load(model.cluster_centers_, sizes)
        return
    require(hasattr(model, "_coded_centers") and model.metric == "gower", "lacks its medoids.")
    for scale in model._coding._scales:
        numbers = list(scale.values()) if isinstance(scale, dict) else scale
        require(isinstance(scale, dict) or len(scale) == 2, "has a column without a range.")
        ListOf(Number()).load(list(numbers), sizes)


def gaussian(model: Any, sizes: Sizes) -> None:
    for name in {"covariances_", "precisions_", "precisions_cholesky_"} & set(vars(model)):
        fits = getattr(model, name).shape == model._shape(sizes["k"], sizes["d"])
        require(fits, f"{name} does not suit covariance_type={model.covariance_type!r}.")


def kernel_pca(model: Any, sizes: Sizes) -> None:
    kernel = model._function.kernel
    require(kernel in (*KINDS, "precomputed"), f"has the unknown kernel {kernel!r}.")
    require(
        sizes["b"] == sizes["d" if kernel in ("linear", "precomputed") else "m"],
        "has a basis of another size.",
    )
    require(
        hasattr(model, "dual_coef_") == hasattr(model, "X_transformed_fit_"), "has half an inverse."
    )
    model._basis = model._function.coordinates(check_rows(model.X_fit_, accept_sparse=True))


def discriminant(model: Any, sizes: Sizes) -> None:
    logistic(model, sizes)
    require(model.solver == "lsqr" or "a" in sizes, "lacks scalings_.")


def tsne(model: Any, sizes: Sizes) -> None:
    indexed(model, sizes)
    model._cells = new_cells(model._points)
    refit(model._cells, model._points)


def som(model: Any, sizes: Sizes) -> None:
    require(sizes["g"] == sizes["r"] * sizes["c"], "has nodes that do not fill its grid.")


def autoencoder(model: Any, sizes: Sizes) -> None:
    widths, activation, variational, bounded = model._design
    ListOf(Whole(least=1)).load(widths, sizes)
    mirrored = widths == widths[::-1] and len(widths) % 2 and len(widths) > 1
    known = type(activation) is int and activation in range(len(ACTIVATIONS))
    flags = {type(variational), type(bounded)} == {bool}
    require(mirrored and widths[0] == sizes["d"] and known and flags, "has an unknown design.")
    shapes = [
        (inputs + 1, outputs * (1 + (variational and number == len(widths) // 2)))
        for number, (inputs, outputs) in enumerate(pairwise(widths), 1)
    ]
    layered = all([layer.shape for layer in part] == shapes for part in model._state)
    require(layered, "has layers that do not suit its design.")
    model._network = Network(model._state[0], model._scaling, activation, bounded)


def logistic(model: Any, sizes: Sizes) -> None:
    require(sizes["s"] == (1 if sizes["c"] == 2 else sizes["c"]), "has slopes for other classes.")


def apriori(model: Any, sizes: Sizes) -> None:
    model.itemsets_ = Itemsets(model._mined)
