import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import fastunsup
from asv_bench.benchmarks.workloads.datasets import real
from fastunsup import (
    PCA,
    DensityDetector,
    DetectorEnsemble,
    IsolationForest,
    NeighborsDetector,
    ReconstructionDetector,
    SelfOrganizingMap,
    top_anomalies,
)

from ..cases import MAGNITUDES, ONE_ROW, Case
from ..saving import samples

UNITS = np.geomspace(1e-4, 1e4, 8)
DETECTORS = [
    DensityDetector(),
    *(
        DensityDetector(fastunsup.GaussianMixture(2, covariance_type=kind))
        for kind in ("full", "tied", "diag", "spherical")
    ),
    ReconstructionDetector(fastunsup.PCA(1)),
    ReconstructionDetector(fastunsup.Autoencoder(1, (8,), max_iter=5)),
    ReconstructionDetector(fastunsup.KMeans(4)),
    ReconstructionDetector(fastunsup.SelfOrganizingMap((3, 3))),
    DetectorEnsemble(),
    NeighborsDetector(),
]

# The checks want a row flagged in data that has no anomalies.
_FLAG_SOME = {"contamination": 0.1}
CASES = [
    Case(
        DensityDetector,
        out_of_range=({"contamination": 0.6}, {"mixture": "gaussian"}),
        for_checks=_FLAG_SOME,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Case(
        ReconstructionDetector,
        out_of_range=({"estimator": PCA()},),
        for_checks=_FLAG_SOME,
        refuses=MAGNITUDES | ONE_ROW | {"one column": "keeps a component"},
    ),
    Case(
        NeighborsDetector,
        out_of_range=({"n_neighbors": 0}, {"metric": "cosine"}, {"max_samples": 1}, {"recall": 0}),
        for_checks=_FLAG_SOME,
        refuses=MAGNITUDES | ONE_ROW,
        drawing=({"max_samples": 50},),
        takes_text=True,
    ),
    Case(
        DetectorEnsemble,
        out_of_range=({"detectors": []}, {"max_samples": 1}),
        refuses=MAGNITUDES | ONE_ROW,
        takes_text=True,
        for_saving={"detectors": [IsolationForest(n_estimators=2), DensityDetector()]},
    ),
]
SAVED = {
    "ReconstructionDetector-map": (
        lambda: ReconstructionDetector(SelfOrganizingMap((2, 2))),
        samples.X,
        None,
    ),
    "DetectorEnsemble-mixed": (
        lambda: DetectorEnsemble(
            [IsolationForest(n_estimators=2), NeighborsDetector(3)], random_state=0
        ),
        samples.MIXED.drop(columns="joined"),
        None,
    ),
}
LONG_JOBS = [lambda X: DetectorEnsemble([IsolationForest(n_estimators=len(X) // 20)]).fit(X)]


def ordinary(n, seed=0):
    Z = np.random.default_rng(seed).normal(size=(n, 9))
    return (Z[:, :1] + Z[:, 1:] / 2 + 100) * UNITS


@pytest.mark.parametrize("detector", DETECTORS, ids=str)
def test_a_pushed_feature_is_flagged_and_blamed_whatever_its_units(detector):
    model = detector.set_params(random_state=0, contamination="auto").fit(ordinary(2000))
    new = ordinary(200, 1)
    assert (model.predict(new) == 1).mean() > 0.97
    pushed = np.arange(200) % 8
    new[np.arange(200), pushed] += 12 * UNITS[pushed]
    assert (model.predict(new) == -1).mean() > 0.95
    assert (model.explain(new).argmax(axis=1) == pushed).mean() >= 0.9
    assert (model.set_params(contamination=0.1).fit_predict(ordinary(2000)) == -1).sum() == 200


def test_a_density_is_in_the_datas_units_and_explained_by_conditional_gains():
    X = ordinary(500)[:, 2:6]
    model, covariance = DensityDetector().fit(X), np.cov(X.T, bias=True)
    density = stats.multivariate_normal(X.mean(axis=0), covariance)
    np.testing.assert_allclose(model.score_samples(X), density.logpdf(X), atol=1e-3)
    best = X.copy()
    best[:, 0] = density.mean[0] + (X - density.mean)[:, 1:] @ np.linalg.solve(
        covariance[1:, 1:], covariance[1:, 0]
    )
    np.testing.assert_allclose(
        model.explain(X)[:, 0], density.logpdf(best) - density.logpdf(X), atol=1e-3
    )


def test_counts_are_explained_by_their_own_likelihood():
    X = np.random.default_rng(0).binomial(10, [0.1, 0.5, 0.9], (500, 3))
    model = DensityDetector(fastunsup.BinomialMixture(n_trials=10)).fit(X)
    gain = np.diff(model.score_samples([[1, 5, 2], [1, 5, 9]]))
    np.testing.assert_allclose(model.explain([[1, 5, 2]]), [[0, 0, *gain]], atol=1e-9)


@pytest.mark.parametrize(("n", "bad"), [(40, 1), (100, 1), (1000, 20), (1000, 80)])
@pytest.mark.parametrize(
    "detector",
    [ReconstructionDetector(), ReconstructionDetector(fastunsup.KMeans(3)), DetectorEnsemble()],
    ids=str,
)
def test_gross_outliers_among_the_fitted_rows_are_flagged(detector, n, bad):
    X = np.random.default_rng(0).normal(size=(n, 4))
    X[:bad] += 50
    flagged = detector.set_params(random_state=0).fit_predict(X) == -1
    assert flagged[:bad].all()
    assert flagged[bad:].mean() < 0.03


def test_one_row_alone_is_not_called_typical():
    model = DensityDetector().fit(np.random.default_rng(0).normal(51.501, 1e-4, (99, 1)))
    assert str(top_anomalies(model, [[51.504]])[0].reasons[0]) == "x0 is 51.5"
    report = top_anomalies(model, [[51.504]], reference=np.full((9, 1), 51.501))
    assert str(report[0].reasons[0]) == "x0 is 51.504 (typically 51.501)"


def test_a_change_in_any_constant_column_is_flagged():
    X = np.pad(ordinary(99)[:, :1], [(0, 0), (0, 5)])
    assert (ReconstructionDetector().fit(X).predict(X[0] + np.eye(6)[1:]) == -1).all()


def test_explanations_add_up_as_documented():
    X = ordinary(300)
    for model, power in (ReconstructionDetector(), 2), (DetectorEnsemble(), 1):
        np.testing.assert_allclose(
            model.fit(X).explain(X).sum(axis=1), (-model.score_samples(X)) ** power, atol=1e-9
        )


def test_members_are_on_one_scale_and_their_disagreement_shows():
    X = ordinary(4000)
    model = DetectorEnsemble(random_state=0).fit(X)
    np.testing.assert_allclose((model.member_rarities(X) > 1).mean(axis=0), 0.1, atol=0.002)
    odd_mix, far, farther = (np.array([[1.2, -1.2] * 4, [40] * 8, [80] * 8]) + 100) * UNITS
    forest, density, _ = model.member_rarities([odd_mix])[0]
    assert model.disagreement([odd_mix])[0] >= density - forest > 1
    assert np.diff(model.score_samples([farther, far])) > 0


@pytest.mark.parametrize(
    ("name", "least"),
    [("http", 0.99), ("shuttle", 0.85), ("mammography", 0.7), ("annthyroid", 0.6)],
)
def test_real_anomalies_rank_first(name, least):
    X, y = real(name), real(name, "y")
    for cls in DensityDetector, ReconstructionDetector, DetectorEnsemble:
        assert roc_auc_score(y, -cls(random_state=0).fit(X).score_samples(X)) > least


def test_the_report_names_rows_features_values_and_typical_values():
    frame = pd.DataFrame(
        ordinary(300), columns=[*"abcdefg", "h\n"], index=[f"id{i}" for i in range(300)]
    )
    model = DetectorEnsemble(random_state=0).fit(frame)
    frame.iloc[7, 7] = 2e6
    report = top_anomalies(model, frame, 4)
    assert report[0][:4] == (7, "id7", model.score_samples(frame).min(), True)
    assert report[0].reasons[0][:3] == ("h\n", 2e6, pytest.approx(frame["h\n"].median()))
    assert len(repr(report).splitlines()) == 2 + len(report) == 6
    assert "is 2,000,000 (typically 998,551)" in repr(report)
    for backend in "pandas", "polars":
        assert report.to_frame(backend).shape == (sum(len(item.reasons) for item in report), 9)
    assert top_anomalies(model, frame[7:8], reference=frame)[0].reasons == report[0].reasons
    with pytest.raises(ValueError, match="same columns"):
        top_anomalies(model, frame, reference=frame.iloc[:, ::-1])


def test_a_value_that_is_strange_only_beside_the_others_is_called_so():
    X = ordinary(500)[:, :2]
    X[0] = UNITS[:2] * [100, 106]
    assert "x0 is 0.01 (usual alone" in repr(top_anomalies(DensityDetector().fit(X), X, 1))


def test_the_report_takes_the_forests_gaps_and_sparse_rows():
    X = ordinary(99)
    X[3, 0] = np.nan
    model = IsolationForest(random_state=0).fit(X)
    assert repr(top_anomalies(model, sparse.csr_array(X), 999)) == repr(
        top_anomalies(model, X, 999)
    )


def spiked(n=600):
    """Beside ordinary columns: one that is zero but for three rows, and one that is constant."""
    X = np.c_[np.random.default_rng(0).normal(size=(n, 3)), np.zeros(n), np.full(n, 7.0)]
    X[:3, 3] = 5, 8, 6
    return X


@pytest.mark.parametrize("detector", [*DETECTORS[:6], *DETECTORS[7:]], ids=str)
@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_units_do_not_matter_in_mostly_zero_or_constant_columns(detector, unit):
    X, units = spiked(), np.array([1, 1, 1, unit, unit])
    new = np.vstack([X, X[5] + [0, 0, 0, 0, 0.5]])
    model = clone(detector).set_params(random_state=0, contamination="auto")
    expected = model.fit(X).decision_function(new)
    np.testing.assert_allclose(
        model.fit(X * units).decision_function(new * units), expected, rtol=1e-6, atol=1e-6
    )
    assert expected[-1] < expected[5]


@pytest.mark.parametrize("detector", [*DETECTORS, IsolationForest()], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_in_a_constant_column_changes_no_score(detector, dtype):
    X = spiked().astype(dtype)
    rounded = X.copy()
    rounded[[9, 99], 4] = np.nextafter(dtype(7), dtype([0, 9]))
    model = clone(detector).set_params(random_state=0)
    np.testing.assert_allclose(
        model.fit(rounded).score_samples(rounded), model.fit(X).score_samples(X), rtol=1e-6
    )


@pytest.mark.parametrize("detector", DETECTORS, ids=str)
def test_a_sentinel_is_flagged_and_hides_no_other_anomaly_in_its_column(detector):
    X = ordinary(2000)
    X[0, 2] = 9999e6 * UNITS[2]
    model = clone(detector).set_params(random_state=0, contamination="auto").fit(X)
    new = ordinary(100, 1)
    assert model.predict(X[:1]) == -1
    assert (model.predict(new) == 1).mean() > 0.95
    new[:, 2] += 12 * UNITS[2]
    assert (model.predict(new) == -1).mean() > 0.95
