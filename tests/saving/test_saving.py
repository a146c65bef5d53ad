import copy
import datetime as dt
import os
import pickle
import pickletools
from decimal import Decimal
from uuid import UUID

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import fastunsup as fu
from fastunsup.saving import FORMAT

from ..cases import Recorder
from ..optional import pl
from .models import KEPT, MODELS, everything, fitted
from .samples import MIXED, PARTIAL_Y, X


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def reopened(model, path):
    fu.save(model, path)
    return fu.load(path)


def assert_alike(a, b, where="model"):
    """Down to every private attribute, by type and value."""
    assert type(a) is type(b), where
    if isinstance(a, pd.DataFrame):
        pd.testing.assert_frame_equal(a, b)
    elif isinstance(a, pd.Series):
        pd.testing.assert_series_equal(a, b)
    elif pl and isinstance(a, pl.DataFrame):
        pl.testing.assert_frame_equal(a, b)
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, err_msg=where, strict=True)
    elif sparse.issparse(a):
        assert_alike(a.toarray(), b.toarray(), where)
    elif isinstance(a, dict):
        assert a.keys() == b.keys(), where
        for key in a:
            assert_alike(a[key], b[key], f"{where}.{key}")
    elif isinstance(a, list | tuple):
        names = getattr(a, "_fields", range(len(a)))
        for name, *pair in zip(names, a, b, strict=True):
            if name != "largest":  # a bound, which loading can tighten
                assert_alike(*pair, f"{where}.{name}")
    elif type(a).__module__.startswith("fastunsup") or isinstance(
        a, np.random.RandomState | BaseEstimator
    ):
        assert_alike(a.__getstate__(), b.__getstate__(), where)
    else:
        assert repr(a) == repr(b), where


def test_the_cases_hold_every_public_estimator():
    public = (getattr(fu, name) for name in fu.__all__)
    estimators = {
        kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)
    }
    assert estimators | {Pipeline} == {type(make()) for make, _, _ in MODELS.values()}


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_whole_and_goes_on_alike(name, path):
    model = copy.deepcopy(fitted(name))
    loaded = reopened(model, path)
    assert_alike(loaded, model)
    assert_alike(everything(loaded, name), everything(model, name))


@pytest.mark.parametrize("name", MODELS)
def test_an_unfitted_model_keeps_its_parameters(name, path):
    assert_alike(reopened(MODELS[name][0](), path), MODELS[name][0]())


@pytest.mark.parametrize(
    "file", sorted(KEPT.glob("*/*.answers.npz")), ids=lambda file: f"{file.parent.name}-{file.name}"
)
def test_kept_files_give_the_answers_that_they_gave(file):
    name = file.name.removesuffix(".answers.npz")
    found = everything(fu.load(file.with_name(f"{name}.npz")), name)
    with np.load(file) as expected:
        for key, values in expected.items():
            if values.dtype.kind != "f":
                np.testing.assert_array_equal(found[key], values, err_msg=key)
            elif name in ("TSNE", "UMAP"):  # their descent magnifies another CPU's rounding
                assert np.median(np.abs(found[key] - values)) < 0.02 * np.ptp(values)
            else:
                np.testing.assert_allclose(found[key], values, 1e-4, 1e-4, err_msg=key)


def test_every_case_has_a_kept_file_of_the_current_format():
    assert all((KEPT / f"format-{FORMAT}" / f"{name}.npz").exists() for name in MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_pickle_and_joblib_hold_no_compiled_objects(name, path):
    model = copy.deepcopy(fitted(name))
    everything(model, name)
    pickled = pickle.dumps(model)
    words = {
        word.partition(".")[0] for _, word, _ in pickletools.genops(pickled) if type(word) is str
    }
    assert "fastunsup" in words
    assert not words & {"numba", "llvmlite", "ctypes"}
    joblib.dump(model, path)
    expected = everything(model, name)
    for twin in pickle.loads(pickled), joblib.load(path), joblib.load(path, mmap_mode="r"):
        assert_alike(everything(twin, name), expected)


VALUES = [
    [None, True, 2**80, -0.0, np.inf, np.nan, "é\ud800", b"\0", (1, (2,)), {1: {"array": 2}}],
    [
        frozenset([1]),
        {2},
        range(3),
        Decimal("1.10"),
        UUID(int=5),
        np.str_(""),
        np.int8(3),
        np.float32(0.1),
    ],
    [
        dt.date(2020, 1, 2),
        dt.datetime(2020, 1, 2, tzinfo=dt.UTC),
        dt.timedelta(1, 2, 3),
        dt.time(1),
    ],
    [np.datetime64("2020-01"), np.arange(3).astype("m8[s]"), np.array(["a", "bc"]), np.array(1.5)],
    [np.array([("a",), None], object), np.array(["a"], "T"), sparse.csc_matrix(np.eye(2))],
    [pd.NA, pd.NaT, pd.Timestamp(1, tz="Asia/Tokyo"), pd.Timedelta(1), pd.Period("2020-03")],
    [MIXED, MIXED.set_index(["name", "visits"]), MIXED["kind"], MIXED.astype(object)],
    [
        pl.from_pandas(pd.DataFrame({"a": [1.0]})).with_columns(
            b=pl.lit("x", pl.Enum(["y", "x"])),
            c=pl.lit("x").cast(pl.Categorical),
            d=dt.date(2020, 1, 2),
            e=pl.lit(1).cast(pl.Datetime("ns", "UTC")),
            f=pl.lit(None, pl.Int8),
            g=Decimal("1.5"),
        )
    ],
]


@pytest.mark.parametrize("values", VALUES)
def test_plain_values_that_users_attach_come_back_as_they_were(values, path):
    model = fu.PCA()
    model.notes = values
    assert_alike(reopened(model, path).notes, values)


def test_settings_are_kept_and_callbacks_are_not(path):
    with config_context(enable_metadata_routing=True):
        model = fu.KMeans(2).set_output(transform="polars").set_fit_request(sample_weight="w")
    loaded = reopened(model.set_callbacks(Recorder()).fit(X), path)
    assert isinstance(loaded.transform(X), pl.DataFrame)
    assert loaded.get_metadata_routing().consumes("fit", ["w"]) == {"w"}
    assert not hasattr(loaded, "_skl_callbacks")


def test_models_made_by_assignment_are_saved(path):
    model = fu.KMeans()
    with pytest.raises(NotFittedError):
        reopened(model, path).predict(X)
    model.cluster_centers_ = [[0, 0], [9, 9]]
    assert reopened(model, path).predict([[8, 8]]) == [1]


class Mine(fu.KMeans):
    pass


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (
            fu.PseudoLabelClassifier(SVC()).fit(X, PARTIAL_Y),
            r"PseudoLabelClassifier\.estimator: sklearn.*SVC",
        ),
        (fu.DBSCAN(metric=np.dot), r"DBSCAN\.metric: numpy\.dot"),
        (fu.DetectorEnsemble([fu.DensityDetector(Mine())]), r"detectors\.mixture: .*Mine"),
        (fu.Apriori().fit([[object()]]), r"Apriori\._mined: builtins\.object"),
        (SVC(), "SVC"),
        (X, "ndarray"),
    ],
    ids=["foreign", "callable", "subclass", "item", "not ours", "no model"],
)
def test_what_needs_pickle_is_refused_by_name_and_the_old_file_stays(model, named, path):
    path.write_text("old")
    with pytest.raises(TypeError, match=named):
        fu.save(model, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_model_that_would_not_load_is_not_written(path):
    model = fu.PCA(2).fit(X)
    model.mean_ = model.mean_[:2]
    with pytest.raises(ValueError, match="cannot be saved: PCA: mean_"):
        fu.save(model, path)
    assert not path.exists()


@pytest.mark.parametrize("error", [OSError("disk full"), KeyboardInterrupt()])
def test_a_save_that_fails_midway_leaves_the_old_file_and_no_other(path, monkeypatch, error):
    def fail(_):
        raise error

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        fu.save(fitted("KMeans"), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_saving_follows_links_and_keeps_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    fu.save(fitted("KMeans"), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(ValueError, match="not a regular file"):
        fu.save(fitted("KMeans"), path.parent)
    with pytest.raises(ValueError, match="not a regular file"):
        fu.save(fitted("KMeans"), f"{path.parent}/folder/")
    with pytest.raises(FileNotFoundError, match="absent'"):
        fu.save(fitted("KMeans"), path.parent / "absent" / "model.npz")


def test_numpy_reads_the_file_without_pickle(path):
    fu.save(fitted("KMeans"), path)
    with np.load(path, allow_pickle=False) as arrays:
        assert b'"KMeans"' in arrays["json"].tobytes()
        np.testing.assert_array_equal(arrays["0"], fitted("KMeans").cluster_centers_)
