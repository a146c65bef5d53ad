"""Pipelines with scikit-learn's scalers, and models in file objects."""

import gzip
import io
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)

import fastunsup as fu
from fastunsup.saving import FORMAT
from fastunsup.saving._archive import read_archive, write_archive

from .samples import X

SAVED = {
    "Pipeline": (
        lambda: make_pipeline(
            RobustScaler(),
            MinMaxScaler(),
            StandardScaler(),
            Normalizer(),
            fu.PCA(2),
            fu.KMeans(3, random_state=0),
        ),
        X,
        None,
    )
}


def saved(model):
    fu.save(model, file := io.BytesIO())
    return file.getvalue()


def reopened(model):
    return fu.load(io.BytesIO(saved(model)))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(),
        StandardScaler(with_mean=False, with_std=False),
        MinMaxScaler((-1, 3), clip=True),
        RobustScaler(quantile_range=(10, 90), unit_variance=True),
        RobustScaler(with_centering=False),
        Normalizer("l1"),
        make_pipeline(MinMaxScaler(), "passthrough", None, Normalizer()),
    ],
    ids=repr,
)
def test_a_pipeline_scores_as_it_did(scaler, dtype):
    rows = (X * 100).astype(dtype)
    model = make_pipeline(clone(scaler), fu.GaussianMixture(2, random_state=0)).fit(rows)
    np.testing.assert_array_equal(
        reopened(model).score_samples(2 * rows), model.score_samples(2 * rows), strict=True
    )


def test_names_output_and_missing_values_are_kept():
    frame = pd.DataFrame(X).add_prefix("x").mask(np.eye(*X.shape, dtype=bool))
    model = make_pipeline(StandardScaler(), fu.IsolationForest(random_state=0))
    loaded = reopened(model.set_output(transform="pandas").fit(frame))
    pd.testing.assert_frame_equal(loaded[0].transform(frame), model[0].transform(frame))
    np.testing.assert_array_equal(loaded.score_samples(frame), model.score_samples(frame))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame.iloc[:, ::-1])
    assert loaded[0].partial_fit(frame).n_samples_seen_ == pytest.approx(2 * len(X) - 2)


class MyScaler(StandardScaler):
    pass


@pytest.mark.parametrize(
    "step",
    [MaxAbsScaler(), FunctionTransformer(), MyScaler(), type("StandardScaler", (MyScaler,), {})()],
)
def test_any_other_step_is_refused_by_name(step):
    with pytest.raises(TypeError, match=rf"Pipeline\.steps: .*{type(step).__name__} is not"):
        saved(make_pipeline(step, fu.PCA()))


def test_a_pipeline_with_a_cache_of_pickles_is_refused(tmp_path):
    with pytest.raises(ValueError, match="memory=None"):
        saved(Pipeline([("pca", fu.PCA())], memory=str(tmp_path)))


@pytest.mark.parametrize(
    "name", ["MaxAbsScaler", "FunctionTransformer", "FeatureUnion", "os.system", "scale", "save"]
)
def test_a_file_that_names_another_class_is_refused(name, tmp_path):
    fu.save(make_pipeline(Normalizer(), fu.PCA()), path := tmp_path / "model.npz")
    with open(path, "rb") as file:
        document, arrays = read_archive(file, FORMAT)
    scaler = document["model"]["estimator"][1]["steps"][0]["tuple"][1]["estimator"]
    scaler[:2] = name, {}
    write_archive(path, document, arrays)
    with pytest.raises(ValueError, match=f"'{name}' is not an estimator"):
        fu.load(path)


def test_bytes_and_paths_hold_the_same_format(tmp_path):
    model = fu.PCA(2).fit(X)
    (path := tmp_path / "model.npz").write_bytes(saved(model))
    np.testing.assert_array_equal(fu.load(path).transform(X), model.transform(X))
    assert "json" in np.load(path)
    fu.save(model, path)
    with open(path, "rb") as file:
        np.testing.assert_array_equal(fu.load(file).transform(X), model.transform(X))
        assert not file.closed


@pytest.mark.parametrize(("opener", "mode"), [(gzip.open, "wb"), (open, "ab"), (open, "wb")])
def test_a_model_can_follow_a_header_of_the_users_own(opener, mode, tmp_path):
    model = fu.PCA(2).fit(X)
    with opener(tmp_path / "file", mode) as file:
        file.write(b"head")
        fu.save(model, file)
        assert not file.closed
    with opener(tmp_path / "file", "rb") as file:
        assert file.read(4) == b"head"
        np.testing.assert_array_equal(fu.load(file).components_, model.components_)


def test_the_file_is_whole_before_it_is_closed(tmp_path):
    with open(tmp_path / "model", "wb") as file:
        fu.save(fu.PCA(2), file)
        assert fu.load(file.name).n_components == 2


def test_a_model_goes_through_a_pipe():
    model = fu.NearestNeighbors().fit(np.tile(X, (500, 1)))
    reading, writing = os.pipe()
    with open(reading, "rb") as source, ThreadPoolExecutor(1) as pool:
        loading = pool.submit(fu.load, source)
        with open(writing, "wb") as target:
            fu.save(model, target)
        assert loading.result().n_samples_fit_ == 500 * len(X)


def test_mistakes_with_file_objects_are_named():
    fu.save(fu.PCA(), file := io.BytesIO())
    with pytest.raises(ValueError, match="seek to the model's start"):
        fu.load(file)
    with pytest.raises(ValueError, match="another model"):
        fu.load(io.BytesIO(saved(fu.PCA()) + saved(fu.KMeans())))
    with pytest.raises(ValueError, match="truncated"):
        fu.load(io.BytesIO(file.getvalue()[:-30]))
    with pytest.raises(TypeError, match="BytesIO"):
        fu.load(file.getvalue())
    with pytest.raises(TypeError, match="first argument must be an estimator, got BytesIO"):
        fu.save(file, fu.PCA())
    with pytest.raises(TypeError, match='"wb"'):
        fu.save(fu.PCA(), io.StringIO())
    with pytest.raises(TypeError, match='"rb"'):
        fu.load(io.StringIO())


def test_a_refused_model_writes_nothing():
    file = io.BytesIO()
    with pytest.raises(TypeError):
        fu.save(make_pipeline(MaxAbsScaler()), file)
    assert not file.getvalue()
