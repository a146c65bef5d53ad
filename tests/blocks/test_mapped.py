import sys
from functools import partial

import numpy as np
import pytest

import fastunsup as fu
from fastunsup._data.blocks import mapped

from ..cases import answers, assert_same_answers
from ..catalog import CATALOG
from ..process import python
from .cases import CASES, WEIGHTS, X, assert_same_fit

SEEDED = {
    "k-means++": (partial(fu.KMeans, 7, random_state=0), X),
    "k-means++, cosine": (
        partial(fu.KMeans, 3, metric="cosine", random_state=0),
        X * (X[:, :1] > 3),
    ),
    "mixture from k-means": (partial(fu.GaussianMixture, 3, random_state=0), X),
}


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """Blocks are as small as they can be, so that these files have several."""
    monkeypatch.setattr(mapped, "BLOCK_VALUES", 1)

    def write(rows):
        np.save(tmp_path / "X.npy", rows)
        return np.load(tmp_path / "X.npy", mmap_mode="r")

    return write


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", CASES | SEEDED)
def test_a_mapped_fit_is_the_fit_in_memory(name, weighted, on_disk):
    make, rows = (CASES | SEEDED)[name]
    weights = WEIGHTS[-len(rows) :] if weighted else None
    file = on_disk(np.asfortranarray(rows) if weighted else rows)
    assert mapped.is_large_map(np.asarray(file)[1:])
    assert_same_fit(
        make().fit(file, sample_weight=weights), make().fit(rows, sample_weight=weights)
    )


@pytest.mark.parametrize("entry", CATALOG, ids=str)
def test_every_model_answers_for_a_mapped_array_as_for_any_other(entry, on_disk):
    rows = entry.suited(X[::2]).astype(">f4")
    model = entry.make().fit(rows[::10])
    assert_same_answers(answers(model, on_disk(rows)), answers(model, rows))


def test_an_error_says_where_in_the_file_it_is(on_disk):
    file = on_disk(np.where(np.arange(len(X))[:, None] == 1030, np.nan, X))
    for call in fu.PCA().fit, fu.PCA().fit(X).transform:
        with pytest.raises(ValueError, match=r"starts at row 1024: .* NaN, first at row 6"):
            call(file)


@pytest.mark.skipif(sys.platform != "linux", reason="the data segment is limited as on Linux")
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_file_larger_than_the_data_segment_is_fitted_and_scored(order, tmp_path):
    output = python(
        "-m",
        "tests.blocks.beyond_memory",
        tmp_path / "X.npy",
        order,
        OPENBLAS_NUM_THREADS="1",
        NUMBA_NUM_THREADS="2",
    )
    assert output.split() == ["KMeans", "GaussianMixture", "PCA", "IsolationForest"]
