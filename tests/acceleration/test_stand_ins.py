import copy
import pickle
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import Parallel, delayed
from scipy import sparse
from sklearn import (
    cluster,
    covariance,
    decomposition,
    discriminant_analysis,
    ensemble,
    metrics,
    neighbors,
)
from sklearn.base import clone
from sklearn.cluster import KMeans as Original
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastunsup
from fastunsup.acceleration._names import REPLACEABLE

from ..cases import groups

X = groups()


def is_stand_in(found):
    return found.__module__.startswith("fastunsup.")


def test_every_shared_name_is_a_stand_in_until_it_is_undone(acceleration):
    modules = [import_module(m) for m in REPLACEABLE if m.startswith("sk") and find_spec(m)]
    pairs = [(m, n) for m in modules for n in REPLACEABLE[m.__name__] if n in vars(m)]
    assert len(pairs) > 70
    for module, name in pairs:
        found, original = getattr(module, name), vars(module)[name]
        assert is_stand_in(found)
        assert pickle.loads(pickle.dumps(found)) is found
        if isinstance(original, type):
            assert isinstance(found(), original)
            assert repr(clone(found())) == repr(original())
    held = cluster.KMeans(3)
    acceleration.undo()
    assert all(getattr(module, name) is vars(module)[name] for module, name in pairs)
    held.fit(X)
    assert acceleration.calls() == [("sklearn.KMeans.fit", 1, "acceleration was undone")]


def test_scikit_learns_own_code_keeps_its_own_classes(acceleration):
    from sklearn.mixture._gaussian_mixture import GaussianMixture

    GaussianMixture(2).fit(X)  # which looks up `cluster.KMeans` as it starts
    neighbors.KNeighborsClassifier(metric="cosine").fit(X, X[:, 0] > 9).predict(X)
    assert acceleration.calls() == []


def test_a_fit_is_ours_and_its_model_pickles_copies_and_takes_new_centers(reasons):
    model = cluster.KMeans(3, random_state=0)
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert model.fit(X) is model
    expected = fastunsup.KMeans(3, random_state=0).fit(X)
    for twin in model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        np.testing.assert_array_equal(twin.transform(X), expected.transform(X))
        assert twin.inertia_ == expected.inertia_
    shallow = copy.copy(model)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    np.testing.assert_array_equal(shallow.predict(X), expected.labels_)
    np.testing.assert_array_equal(model.predict(X), 2 - expected.labels_)
    assert not hasattr(clone(model), "labels_")
    assert reasons() == {"sklearn.KMeans.fit": None}


def test_what_we_refuse_runs_on_the_original_and_a_refit_leaves_nothing_stale(reasons):
    model = neighbors.NearestNeighbors(metric="haversine").fit(X[:, :2] / 99)
    model.fit(X[:, :2])  # degrees
    assert "degrees" in reasons()["sklearn.NearestNeighbors.fit"]
    assert not hasattr(model, "recall_")
    assert model.kneighbors(X[:1, :2])[0][0, 0] == 0
    assert model.fit(X[:9, :2] / 99).kneighbors()[1].shape == (9, 5)
    found = metrics.pairwise_distances(X[:2], metric="nan_euclidean", missing_values=-1)
    assert found.shape == (2, 2)
    assert "missing_values" in reasons()["sklearn.pairwise_distances"]


def test_bad_input_gets_the_originals_error_and_leaves_the_model(acceleration):
    model = cluster.KMeans(3).fit(X)
    with pytest.raises(ValueError, match="KMeans does not accept missing values"):
        model.fit(X * np.nan)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_an_attribute_that_we_lack_says_how_to_leave_the_class_alone(acceleration):
    forest = ensemble.IsolationForest(n_estimators=3).fit(X)
    for name in "estimators_", "estimators_samples_":
        with pytest.raises(AttributeError, match=r'exclude=\["IsolationForest"\]'):
            getattr(forest, name)
    fastunsup.accelerate(exclude=["IsolationForest"])
    assert not is_stand_in(ensemble.IsolationForest)
    assert len(forest.fit(X).estimators_) == 3
    with pytest.raises(ValueError, match="Forrest"):
        fastunsup.accelerate(exclude=["Forrest"])


def test_a_subclass_is_ours_unless_that_would_pass_over_its_code(reasons):
    class Counting(cluster.KMeans):
        def __init__(self, n_clusters=2, note=""):
            super().__init__(n_clusters)
            self.note = note

        def fit(self, X, y=None, sample_weight=None):
            self.n_fits_ = getattr(self, "n_fits_", 0) + 1
            return super().fit(X)

    class Lenient(ensemble.IsolationForest):
        def score_samples(self, X):
            return super().score_samples(X) + 9

    model = clone(Counting(3, "x")).fit(X)
    assert model.fit_predict(X).max() == 2
    assert model.n_fits_ == 2
    assert Lenient(n_estimators=3).fit(X).predict(X * 9).min() == 1
    assert reasons() == {
        "sklearn.KMeans.fit": None,
        "sklearn.KMeans.fit_predict": "Counting overrides fit",
        "sklearn.IsolationForest.fit": "Lenient overrides score_samples",
    }


def test_a_subclass_that_reads_private_state_is_fitted_by_the_original(reasons):
    class Open(decomposition.KernelPCA):
        @property
        def centerer(self):
            return self._centerer

    assert Open(2).fit(X).centerer.K_fit_rows_.shape == (150,)
    assert reasons() == {"sklearn.KernelPCA.fit": "Open uses the original's _centerer"}


def test_a_fit_of_ours_clears_the_originals_state_but_not_a_subclasss(acceleration):
    search = neighbors.NearestNeighbors(metric="haversine").fit(X[:, :2])  # degrees
    assert search._tree is not None
    assert search.fit(X[:9, :2] / 99)._tree is None
    assert not hasattr(search, "_fit_X")

    class Centered(cluster.KMeans):
        def fit(self, X, y=None, sample_weight=None):
            self._middle = X.mean()
            return super().fit(X - self._middle)

    model = Centered(3)
    model.fit_predict(X)
    assert model.fit(X + 1)._middle == pytest.approx(X.mean() + 1)
    assert not hasattr(model, "_n_threads")


def test_originals_are_instances_of_their_stand_ins_but_not_of_subclasses(acceleration):
    class Own(cluster.KMeans):
        pass

    assert isinstance(Original(), cluster.KMeans)
    assert not isinstance(Original(), Own | cluster.MiniBatchKMeans)
    assert not isinstance(cluster.KMeans(), Own)
    assert isinstance(covariance.EllipticEnvelope(), covariance.MinCovDet)


def test_a_fitted_forest_has_a_length(acceleration):
    forest = ensemble.IsolationForest(n_estimators=3).fit(X)
    assert len(forest.set_params(n_estimators=5)) == 3


def test_new_rows_that_we_refuse_go_to_the_original_where_it_can_answer(reasons):
    model = discriminant_analysis.LinearDiscriminantAnalysis().fit(X, np.arange(150) % 3)
    np.testing.assert_array_equal(model.predict(sparse.csr_array(X)), model.predict(X))
    assert "Sparse" in reasons()["sklearn.LinearDiscriminantAnalysis.predict"]
    with pytest.raises(ValueError, match=r"(?s)infinity.*exclude"):
        ensemble.IsolationForest(n_estimators=3).fit(X).predict([[np.inf, 0, 0, 0]])


def test_an_assignment_that_ours_would_not_read_is_refused(acceleration):
    model = cluster.Birch().fit(X)
    with pytest.raises(AttributeError, match=r"no effect.*exclude"):
        model.subcluster_centers_ = model.subcluster_centers_ + 1


def test_pipelines_route_weights_and_give_frames(reasons):
    frame, weights = pd.DataFrame(X, columns=list("abcd")), np.arange(150) % 3 > 0
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        last = cluster.KMeans(2, random_state=0).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(scaler, decomposition.PCA(3), last).set_output(transform="pandas")
        found = pipeline.fit(frame, sample_weight=weights).transform(frame)
    assert list(found) == ["kmeans0", "kmeans1"]
    assert found[weights].min(axis=1).pow(2).sum() == pytest.approx(last.inertia_)
    assert set(reasons().values()) == {None}


def test_streams_and_later_parameters_reach_our_model(reasons):
    stream = decomposition.IncrementalPCA(2).partial_fit(X[:50]).partial_fit(X[50:])
    np.testing.assert_allclose(stream.components_, fastunsup.PCA(2).fit(X).components_, atol=1e-9)
    search = neighbors.NearestNeighbors().fit(X).set_params(n_neighbors=2)
    assert search.kneighbors()[1].shape == (150, 2)
    assert not hasattr(neighbors.LocalOutlierFactor().fit(X), "predict")
    assert set(reasons().values()) == {None}


def test_a_small_input_runs_on_our_code_too(reasons):
    decomposition.NMF(2, tol=0).fit(abs(X))
    assert reasons()["sklearn.NMF.fit"] is None


def test_an_original_that_was_fitted_before_still_pickles(acceleration):
    original = vars(discriminant_analysis)["LinearDiscriminantAnalysis"]
    assert discriminant_analysis.LinearDiscriminantAnalysis is not original
    model = original().fit(X, np.arange(150) % 3)
    for _ in "while it is on", "and after":
        twin = pickle.loads(pickle.dumps(model))
        assert type(twin) is original
        assert twin.score(X, np.arange(150) % 3) == 1
        acceleration.undo()


def test_it_says_which_imports_it_came_too_late_for(acceleration):
    acceleration.undo()
    with pytest.warns(UserWarning, match="too late for") as caught:
        fastunsup.accelerate()
    assert caught[0].filename == __file__
    assert not is_stand_in(Original)


def test_joblibs_workers_are_reached_and_report_until_it_is_undone(acceleration):
    def fit(k):
        from sklearn.cluster import KMeans

        return is_stand_in(type(KMeans(k).fit([[0], [1], [5]])))

    assert Parallel(2)(delayed(fit)(k) for k in (1, 2, 3)) == [True] * 3
    assert acceleration.calls() == [("sklearn.KMeans.fit", 3, None)]
    acceleration.undo()
    assert Parallel(2)(delayed(fit)(k) for k in (1, 2, 3)) == [False] * 3
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown()
