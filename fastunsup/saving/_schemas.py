"""What is stored of each estimator. This is the format: see docs/saving.md before changing it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastunsup_kernels.methods.association.lattice import Lattice
from fastunsup_kernels.methods.layout.umap import Law
from fastunsup_kernels.methods.linkage.dendrogram import Edges

from .._base.fields import (
    CheckedRows,
    Field,
    Fitted,
    Floats,
    Ints,
    ListOf,
    Matrix,
    Names,
    Number,
    Of,
    OrNone,
    Record,
    Sizes,
    Table,
    Whole,
    bare,
)
from .._distance.gower import Coded, GowerCoding
from .._linalg.summary import Summary
from .._search.index import Index
from ..anomaly._ensemble import Rarity
from ..anomaly._standardizer import Standardizer
from ..cluster._selection import Flat
from ..decomposition._kernel_matrix import KernelFunction
from ..neural._grid import Grid
from ..neural._scaling import Scaling
from . import _finishing as finishing
from ._structures import sound_feature_tree, sound_forest, sound_itemsets

Finish = Callable[[Any, Sizes], None]


class Schema:
    """A fitted model has all the `fields` but the `optional` ones, and `d` features.

    `finish` makes the checks that span several fields, and sets the `derived` attributes.
    """

    def __init__(
        self, finish: Finish | None = None, optional: str = "", derived: str = "", **fields: Field
    ) -> None:
        self.fields = {"n_features_in_": Whole("d"), "feature_names_in_": Names("d", "O"), **fields}
        self.required = set(self.fields) - {"feature_names_in_", *optional.split()}
        self.finish, self.derived = finish, set(derived.split())


_ANY, _FLAG, _TEXT, _COUNT, _LABELS = Field(), Of(bool | np.bool_), Of(str), Whole(), Ints("l")
_REAL, _POSITIVE, _SCORE = Number(), Number(math.ulp(0)), Number(-math.inf, math.inf)
_SCALES = Floats("d", least=math.ulp(0))


def _index(rows: str) -> Field:
    return Record(Index, rows=CheckedRows(f"{rows} w?"), metric=_TEXT, options=Of(dict))


_CENTERS: dict[str, Any] = {
    "cluster_centers_": Floats("k d"),
    "labels_": _LABELS,
    "inertia_": _SCORE,
    "n_iter_": _COUNT,
}
_MIXTURE: dict[str, Any] = {
    "weights_": Floats("k", least=0),
    "means_": Floats("k d"),
    "lower_bounds_": ListOf(_SCORE),
    "lower_bound_": _SCORE,
    "n_iter_": _COUNT,
    "converged_": _FLAG,
}
_AXES: dict[str, Any] = {
    "components_": Floats("k? d", order="K"),
    "singular_values_": Floats("k?", least=0),
    "explained_variance_": Floats("k?", least=0),
    "explained_variance_ratio_": Floats("k?", least=0),
}
_EMBEDDING: dict[str, Any] = {
    "_index": _index("n"),
    "_points": Floats("n k", "f4"),
    "embedding_": Floats("e k"),
    "neighbors_": _TEXT,
}
_LINEAR: dict[str, Any] = {
    "classes_": Table("c"),
    "coef_": Floats("s d"),
    "intercept_": Floats("s"),
}
_STANDARDIZER = Record(
    Standardizer,
    origin=Floats("d"),
    scale=_SCALES,
    constant=Ints("c?", least=0, below="d"),
    rounding=Floats("c?", least=0),
    departure=_POSITIVE,
)

SCHEMAS = {
    # Users also make these two by assigning the arrays that predicting needs.
    "KMeans": Schema(optional="n_features_in_ labels_ inertia_ n_iter_", **_CENTERS),
    "GaussianMixture": Schema(
        finishing.gaussian,
        "n_features_in_ covariances_ precisions_ lower_bounds_ lower_bound_ n_iter_ converged_",
        **_MIXTURE,
        covariances_=Floats(None),
        precisions_=Floats(None),
        precisions_cholesky_=Floats(None),
    ),
    "MiniBatchKMeans": Schema(
        optional="labels_ inertia_ n_iter_",
        **_CENTERS,
        _weights=Floats("w", "f8", least=0),
        _seed=_COUNT,
        _rows_unchecked=_COUNT,
        n_steps_=_COUNT,
    ),
    "MeanShift": Schema(cluster_centers_=Floats("k d"), labels_=_LABELS, n_iter_=_COUNT),
    "AffinityPropagation": Schema(
        optional="cluster_centers_",
        affinity_matrix_=Floats("n n"),
        cluster_centers_indices_=Ints("c?", least=0, below="n"),
        cluster_centers_=Floats("k? d"),
        labels_=_LABELS,
        n_iter_=_COUNT,
    ),
    "AgglomerativeClustering": Schema(
        finishing.agglomerative,
        n_leaves_=Whole("n", 2),
        linkage_matrix_=Floats("n-1 4", finite=False),
        distances_=Floats("n-1", finite=False),
        children_=Ints("n-1 2"),
        _children=Ints("n-1 2", "i8"),
        labels_=_LABELS,
        n_clusters_=_COUNT,
        n_connected_components_=_COUNT,
    ),
    "Birch": Schema(
        finishing.indexed,
        "labels_",
        _tree=Record(
            sound_feature_tree,
            means=Floats("t p d v", "f8"),
            counts=Floats("t s", "f8", least=0),
            spreads=Floats("t s", "f8", least=0),
            children=Ints("t s", "i8", least=0, below="t"),
            filled=Ints("t", "i8", least=1),
            following=Ints("t", "i8", least=-1, below="t"),
            state=Ints("3", "i8", least=0),
        ),
        _index=_index("k"),
        subcluster_centers_=Floats("k d"),
        subcluster_labels_=Ints("k"),
        labels_=_LABELS,
    ),
    "KMedoids": Schema(
        finishing.kmedoids,
        "_coded_centers",
        medoid_indices_=Ints("k", least=0),
        _coding=OrNone(
            Record(
                bare(GowerCoding),
                _names=OrNone(Of(list)),
                _scales=ListOf(Of(dict | tuple), "d"),
                _expected=Floats("d", "f8", finite=False),
            )
        ),
        _coded_centers=Record(lambda X: Coded(X, 1.0), X=Floats("k d", "f8", finite=False)),
        **{**_CENTERS, "cluster_centers_": _ANY},
    ),
    "DBSCAN": Schema(
        finishing.dbscan,
        labels_=_LABELS,
        core_sample_indices_=Ints("c?", least=0, below="l"),
        components_=Matrix("c? d"),
        _cores=_index("c?"),
        _core_labels=Ints("c?"),
        _eps=_POSITIVE,
    ),
    "HDBSCAN": Schema(
        finishing.hdbscan,
        "centroids_ medoids_",
        _index=_index("n"),
        _core_distances=Floats("n", "f8", least=0, finite=False),
        _edges=Record(
            Edges, ends=Ints("n-1 2", least=0, below="n"), weights=Floats("n-1", finite=False)
        ),
        _flat=Record(
            Flat,
            limits=Floats("c?", finite=False),
            labels=Ints("n", least=-1, below="c"),
            probabilities=Floats("n"),
        ),
        _min_samples=Whole(least=1),
        _alpha=_POSITIVE,
        _finite=Table("l", "b1"),
        labels_=_LABELS,
        probabilities_=Floats("l", finite=False),
        outlier_scores_=Floats("l", finite=False),
        centroids_=Floats("c? d"),
        medoids_=Floats("c? d"),
    ),
    "NearestNeighbors": Schema(
        finishing.indexed,
        _index=_index("n"),
        n_samples_fit_=Whole("n"),
        effective_metric_=_TEXT,
        effective_metric_params_=Of(dict),
    ),
    "BinomialMixture": Schema(
        **_MIXTURE, probabilities_=Floats("k d", least=0), n_trials_=Ints("d", least=1)
    ),
    "PCA": Schema(
        derived="_density _varies",
        **_AXES,
        mean_=Floats("d"),
        scale_=OrNone(_SCALES),
        noise_variance_=Number(0),
        n_components_=Whole("k?"),
        n_samples_=_COUNT,
        _summary=Record(
            Summary,
            n_rows=Whole(least=1),
            weight=_POSITIVE,
            mean=Floats("d", "f8"),
            root=OrNone(Floats("r? d", "f8")),
            scatter=OrNone(Floats("d d", "f8")),
        ),
    ),
    "TruncatedSVD": Schema(**_AXES),
    "KernelPCA": Schema(
        finishing.kernel_pca,
        "dual_coef_ X_transformed_fit_",
        "_basis",
        _function=Record(
            KernelFunction,
            kernel=_TEXT,
            gamma=Of(float),
            coef0=Of(float),
            degree=Of(float),
            options=Of(dict),
        ),
        gamma_=_REAL,
        X_fit_=Matrix("m d"),
        _origin=Floats("b"),
        _encoder=Floats("k? b"),
        eigenvalues_=Floats("k?", least=0),
        eigenvectors_=Floats("n k?"),
        dual_coef_=Floats("m d"),
        X_transformed_fit_=Floats("m k?"),
    ),
    "LinearDiscriminantAnalysis": Schema(
        finishing.discriminant,
        "scalings_ explained_variance_ratio_ xbar_ covariance_",
        **_LINEAR,
        priors_=Floats("c"),
        means_=Floats("c d"),
        _center=Floats("d"),
        _slopes=Floats("s d"),
        _levels=Floats("s"),
        _is_centered=_FLAG,
        _most_components=_COUNT,
        _n_features_out=_COUNT,
        scalings_=Floats("d a?"),
        explained_variance_ratio_=Floats("e?"),
        xbar_=Floats("d"),
        covariance_=Floats("d d"),
    ),
    "TSNE": Schema(
        finishing.tsne,
        derived="_cells",
        **_EMBEDDING,
        learning_rate_=_REAL,
        kl_divergence_=_SCORE,
        n_iter_=_COUNT,
    ),
    "UMAP": Schema(
        finishing.indexed,
        **_EMBEDDING,
        _law=Record(Law, a=Of(float), b=Of(float), repulsion=Of(float), negatives=Of(float)),
        _seed=_COUNT,
        graph_=Matrix("n n"),
    ),
    "SelfOrganizingMap": Schema(
        finishing.som,
        "labels_",
        _grid=Record(Grid, rows=Whole("r"), columns=Whole("c"), hexagonal=_FLAG),
        weights_=Floats("r c d"),
        positions_=Floats("g 2"),
        _past=Floats("g d+1"),
        labels_=_LABELS,
        n_iter_=_COUNT,
    ),
    "Autoencoder": Schema(
        finishing.autoencoder,
        derived="_network",
        _design=Of(tuple),
        _scaling=Record(
            Scaling,
            origin=Floats("d", "f8"),
            scale=_SCALES,
            low=Floats("d", "f8", finite=False),
            high=Floats("d", "f8", finite=False),
            excess=Floats("d", "f8", least=0),
        ),
        _state=ListOf(ListOf(Floats("i o", "f4")), "3"),
        _seed=_COUNT,
        _steps=_COUNT,
        _variance=_POSITIVE,
        scale_=_SCALES,
        n_iter_=_COUNT,
        loss_curve_=ListOf(_SCORE),
        validation_curve_=ListOf(_SCORE),
    ),
    "IsolationForest": Schema(
        forest_=Record(
            sound_forest,
            tests=Ints("n", "u4"),
            thresholds=Ints("n", "u8"),
            children=Ints("n", "u4"),
            lengths=Floats("n", "f8", least=0),
            lows=Floats("n", "f8", finite=False),
            highs=Floats("n", "f8", finite=False),
            roots=Ints("t", "u4", below="n"),
            depths=Ints("t", "i8", least=0),
            steps=Floats("t", "f8", least=0),
            n_features=Whole("d"),
        ),
        max_samples_=_COUNT,
        offset_=_REAL,
    ),
    "DensityDetector": Schema(
        mixture_=Fitted("n_iter_"), _scaled=_STANDARDIZER, _log_volume=_REAL, offset_=_REAL
    ),
    "ReconstructionDetector": Schema(
        estimator_=Fitted("fit"), _scaled=_STANDARDIZER, offset_=_REAL
    ),
    "DetectorEnsemble": Schema(
        detectors_=ListOf(Fitted("score_samples"), "m"),
        _scales=ListOf(
            Record(
                bare(Rarity),
                _knots=Floats("q"),
                _rarities=Floats("q"),
                _decile=_REAL,
                _decade=_POSITIVE,
            ),
            "m",
        ),
        offset_=_REAL,
    ),
    "PseudoLabelClassifier": Schema(
        optional="n_features_in_",
        estimator_=Fitted("classes_"),
        classes_=Table("c"),
        transduction_=Table("n"),
        pseudo_labelled_=Table("n", "b1"),
        method_=_TEXT,
        n_iter_=_COUNT,
    ),
    "LogisticModel": Schema(finishing.logistic, **_LINEAR),
    "Apriori": Schema(
        finishing.apriori,
        "n_features_in_",
        "itemsets_",
        _mined=Record(
            sound_itemsets,
            lattice=Record(
                Lattice,
                counts=Ints("n", "i4", least=1),
                parents=Ints("n", "i4", least=0, below="n"),
                items=Ints("n", "i4"),
                children=Ints("n+1", "i4"),
            ),
            levels=Ints("v", "i8"),
            items=Table("m?", "O"),
            places=Ints("m?", "i4"),
        ),
        n_baskets_=_COUNT,
        min_count_=_COUNT,
    ),
}
