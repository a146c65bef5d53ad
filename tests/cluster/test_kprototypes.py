import datetime as dt
from contextlib import nullcontext
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from asv_bench.benchmarks.workloads.segments import labelled_customers
from fastunsup import KMeans, KPrototypes, choose_k, load, pairwise_distances, save
from fastunsup_kernels.methods import prototypes

from ..cases import MAGNITUDES, ONE_ROW, Case, quiet_about_duplicates
from ..optional import pl
from ..saving import samples
from ..strategies import RANDOM, tables

CASES = [
    Case(
        KPrototypes,
        {"n_clusters": 3, "n_init": 2, "standardize": False},
        out_of_range=({"n_clusters": 151}, {"gamma": -1}, {"gamma": np.nan}, {"categorical": [4]}),
        refuses=MAGNITUDES | ONE_ROW,
    )
]
SAVED = {"KPrototypes-mixed": (partial(KPrototypes, 3, random_state=0), samples.MIXED, None)}
LONG_JOBS = [lambda X: KPrototypes(200).fit(X)]

CUSTOMERS, PLANTED = labelled_customers(600, 4, 4)


def fit(X, k=8, **options):
    return KPrototypes(k, random_state=0, **options).fit(X)


def means_and_modes(frame, labels):
    summaries = {name: "mean" if "x" in name else lambda c: c.mode()[0] for name in frame}
    return frame.groupby(labels).agg(summaries).astype(frame.dtypes).reset_index(drop=True)


def naive_costs(X, centers, nominal, scales, gamma):
    differences = X[:, None] - centers
    cells = np.where(nominal, gamma * (differences != 0), (differences / scales) ** 2)
    return np.where(np.isnan(differences), 0, cells).sum(axis=2)


@pytest.mark.any_width
@quiet_about_duplicates
@given(tables(dtypes=st.just(float)), st.integers(1, 7), st.sampled_from([0, 0.3, 2]), RANDOM)
def test_rows_have_their_cheapest_centers_and_those_are_means_and_modes(X, k, gamma, random):
    k = min(k, len(X))
    nominal = random.random(X.shape[1]) < 0.5
    X[:, nominal] = X[:, nominal].round()
    X[1:][random.random(X[1:].shape) < random.choice([0, 0.3])] = np.nan
    model = fit(X, k, gamma=gamma, n_init=1, categorical=np.flatnonzero(nominal), standardize=False)
    centers, labels = model.cluster_centers_, model.labels_
    costs = naive_costs(X, centers, nominal, 1, gamma)
    np.testing.assert_allclose(model.transform(X) ** 2, costs, 1e-12)
    np.testing.assert_allclose(costs[np.arange(len(X)), labels], costs.min(axis=1), 1e-12)
    np.testing.assert_allclose(model._dissimilarities(X) ** 2, naive_costs(X, X, nominal, 1, gamma))
    assert model.inertia_ == pytest.approx(costs.min(axis=1).sum())
    for c, j in np.ndindex(k, min(X.shape[1], 6)):
        values = X[(labels == c) & ~np.isnan(X[:, j]), j]
        if len(values) and nominal[j]:
            assert (values == centers[c, j]).sum() == np.unique_counts(values).counts.max()
        elif len(values):
            assert centers[c, j] == pytest.approx(values.mean())


def test_modes_of_very_many_categories_are_counted_in_several_passes():
    random = np.random.default_rng(0)
    labels = random.integers(50, size=4000).astype(np.int32)
    codes = np.where(random.random(4000) < 0.3, 70.0 * labels, random.integers(4000, size=4000))
    centers = np.zeros((50, 1))
    table = prototypes.Table(codes[None], np.ones(1), np.ones(1))
    prototypes.move_prototypes(table, np.array([4000]), np.zeros(1), labels, centers)
    np.testing.assert_array_equal(centers[:, 0], 70 * np.arange(50))


def test_it_finds_planted_segments_and_gives_them_in_the_users_units():
    frame = CUSTOMERS.assign(x0=CUSTOMERS.x0 * 1e4 + 1e9, c0=CUSTOMERS.c0.astype("category"))
    model = fit(frame)
    planted = fit(frame, n_init=1)  # the segments overlap, so even their own centres miss some rows
    planted.cluster_centers_ = means_and_modes(frame, PLANTED)
    attainable = adjusted_rand_score(PLANTED, planted.predict(frame))
    assert adjusted_rand_score(PLANTED, model.labels_) > attainable - 0.02 > 0.8
    assert model.inertia_ <= -planted.score(frame)
    np.testing.assert_array_equal(model.labels_, fit(CUSTOMERS).labels_)
    expected = means_and_modes(frame, model.labels_)
    pd.testing.assert_frame_equal(model.cluster_centers_, expected, rtol=1e-12)


def test_with_only_numbers_it_is_k_means_on_their_standard_scores():
    X = CUSTOMERS.iloc[:, :4].to_numpy()
    scales = [1, 1e3, 1e-3, 7]
    model = fit(X * scales + 5)
    plain = KMeans(8, init=(model.cluster_centers_ - 5) / scales).fit(X)
    np.testing.assert_array_equal(model.labels_, plain.labels_)
    assert model.inertia_ == pytest.approx(plain.inertia_)


def test_with_only_categories_it_is_k_modes():
    frame, planted = labelled_customers(600, 0, 15)
    model = fit(frame)
    assert adjusted_rand_score(planted, model.labels_) > 0.9
    assert model.inertia_ == (frame != model.cluster_centers_.to_numpy()[model.labels_]).sum().sum()
    codes = frame.map(ord).to_numpy()
    coded = fit(codes, categorical=range(15))
    np.testing.assert_array_equal(coded.labels_, model.labels_)
    np.testing.assert_allclose(
        coded._dissimilarities(codes) ** 2, 15 * cdist(codes, codes, "hamming")
    )


def test_the_default_gamma_follows_the_units():
    larger = CUSTOMERS.assign(**(CUSTOMERS.iloc[:, :4] * 100))
    model = fit(larger, standardize=False)
    assert model.gamma_ == pytest.approx(larger.x0.var(ddof=0))
    np.testing.assert_array_equal(model.labels_, fit(CUSTOMERS).labels_)


def untidy():
    frame = CUSTOMERS[:120].assign(
        x0=lambda f: f.x0.mask(f.index % 7 == 0),
        c0=lambda f: f.c0.mask(f.index % 5 == 0),
        c1=lambda f: f.c1.astype("category"),
        member=lambda f: (f.x1 > 0).astype("boolean").mask(f.index % 11 == 0),
        joined=lambda f: pd.to_datetime((f.x2 * 300).round() + 19_000, unit="D"),
        waited=lambda f: pd.to_timedelta((f.x3 * 50).round(), unit="s").mask(f.index == 3),
        shop=lambda f: (f.c2.map(ord) * 1000).astype("Int64").mask(f.index == 4),
        nothing=None,
    )
    return frame.astype({"joined": "M8[us]", "waited": "m8[us]"})


FORMS = {
    "nullable": lambda f: f.convert_dtypes(),
    "objects": lambda f: f.astype(object),
    "pandas-arrow": lambda f: pa.table(f).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda f: pl.from_pandas(f),
    "pyarrow": lambda f: pa.concat_tables([pa.table(f)[:50], pa.table(f)[50:]]),
    "array": lambda f: f.to_numpy(),
    "list": lambda f: f.to_numpy().tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_a_mixed_table_gives_the_same_model(form, tmp_path):
    frame = untidy()
    X = FORMS[form](frame)
    expected = fit(frame, 4, n_init=1, categorical="shop")
    model = fit(X, 4, n_init=1, categorical=[11])
    assert type(model.cluster_centers_) is (np.ndarray if form == "list" else type(X))
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.predict(X), expected.labels_)
    save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(
        load(tmp_path / "model.npz").transform(X), expected.transform(frame)
    )


def test_dates_decimals_and_long_codes_come_back_as_they_were_given():
    days = [dt.datetime(2020, 1, day) for day in (1, 3, 21, 23)]
    rows = [[day, Decimal(day.day) / 2, 2**60 + day.day // 9] for day in days]
    assert sorted(fit(rows, 2, categorical=[2]).cluster_centers_.tolist()) == [
        [dt.datetime(2020, 1, 2), 1.0, 2**60],
        [dt.datetime(2020, 1, 22), 11.0, 2**60 + 2],
    ]
    codes = np.array([[1, 2**60 + 1], [9, 2**60 + 2]])
    assert sorted(fit(codes, 2, categorical=1).cluster_centers_.tolist()) == codes.tolist()


def test_an_unseen_category_differs_from_every_center_and_a_missing_one_from_none():
    model = fit(CUSTOMERS, gamma=3)
    rows = CUSTOMERS[:3]
    unseen = rows.assign(c0=["new", "newer", "new"])
    absent = rows.assign(c0=None)
    np.testing.assert_allclose(model.transform(unseen) ** 2, model.transform(absent) ** 2 + 3)
    extra = model._dissimilarities(unseen) ** 2 - model._dissimilarities(absent) ** 2
    np.testing.assert_allclose(extra[0], [0, 3, 0], atol=1e-12)


def test_rows_that_are_nearly_all_missing_neither_become_centers_nor_move_the_others():
    sparse = pd.DataFrame({"x0": np.r_[np.full(1500, np.nan), np.tile([-1.0, 1], 5), 4]})
    frame = pd.concat([CUSTOMERS, sparse], ignore_index=True)
    model = fit(frame)
    assert adjusted_rand_score(fit(CUSTOMERS).labels_, model.labels_[:600]) > 0.97
    assert not model.labels_[600:2100].any()
    assert model.cluster_centers_.notna().all(axis=None)


USELESS = {
    "constant": 5.0,
    "constant but for rounding": np.arange(1, 601) * 0.1 / np.arange(1, 601),
    "id": [f"customer {i}" for i in range(600)],
    "empty": np.nan,
}


@pytest.mark.parametrize("kind", USELESS)
def test_a_column_that_says_nothing_changes_nothing(kind):
    with pytest.warns(UserWarning, match="likely an id") if kind == "id" else nullcontext():
        labels = fit(CUSTOMERS.assign(extra=USELESS[kind])).labels_
    assert adjusted_rand_score(fit(CUSTOMERS).labels_, labels) > 0.99


def test_one_sentinel_takes_no_center_but_a_far_group_has_its_own():
    frame = CUSTOMERS.copy()
    frame.loc[0, "x0"] = 9999
    assert adjusted_rand_score(fit(CUSTOMERS).labels_[1:], fit(frame).labels_[1:]) > 0.97
    frame.loc[:9, "x0"] = 5000 + np.arange(10)
    model = fit(frame, 9)
    np.testing.assert_array_equal(model.labels_ == model.labels_[0], np.arange(600) < 10)
    assert model.cluster_centers_.x0[model.labels_[0]] == 5004.5
    np.testing.assert_array_equal(model.predict(frame), model.labels_)


def test_too_few_distinct_rows_cost_nothing_and_warn():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model = fit([[0.3, "a"]] * 3 + [[0.8, "b"]] * 2, 4)
    assert model.inertia_ == 0


def test_a_fit_that_is_cut_short_says_so():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        fit(CUSTOMERS, 20, max_iter=1)


def test_edited_centers_are_used_or_refused():
    model = fit(CUSTOMERS)
    centers = model.cluster_centers_
    model.cluster_centers_ = centers[::-1]
    np.testing.assert_array_equal(model.predict(CUSTOMERS), 7 - model.labels_)
    for wrong in centers.assign(c0="new"), centers.assign(x0=np.nan), centers.iloc[:, ::-1]:
        model.cluster_centers_ = wrong
        with pytest.raises(ValueError, match="cluster_centers_"):
            model.predict(CUSTOMERS)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1", "2", "3"], "'x0' must hold numbers"),
        (pd.date_range("2020", periods=3), "'x0' must hold numbers"),
        ([1, "n/a", 3], "'x0' mixes numbers"),
        ([[1], [2], [3]], "'x0' of X must hold"),
        ([1, np.inf, 3], "infinity, first at row 1, column 'x0'"),
        ([1, 1e200, 3], "largest magnitude"),
    ],
)
def test_a_column_of_the_wrong_kind_is_named(values, cause):
    with pytest.raises(ValueError, match=cause):
        fit(CUSTOMERS, n_init=1).predict(CUSTOMERS[:3].assign(x0=values))


def test_a_table_without_values_is_refused():
    with pytest.raises(ValueError, match="no values at all"):
        fit(np.full((9, 2), np.nan))


@pytest.mark.parametrize("library", [pd.DataFrame, pa.table, lambda data: pl.DataFrame(data)])
@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([f"song {n % 59}" for n in range(60)], "'odd' has 59 .* likely an id"),
        (["1,412", *(str(200 + n % 30) for n in range(59))], "'odd' holds numbers .* '1,412'"),
    ],
)
def test_ids_and_numbers_read_as_text_are_named_once(library, texts, message):
    frame = library({"n": np.arange(60.0), "odd": texts})
    for run in (
        partial(fit, frame, 2),
        partial(choose_k, KPrototypes(n_init=1), frame, [2, 3]),
        partial(pairwise_distances, frame, metric="gower"),
    ):
        with pytest.warns(UserWarning, match=message) as caught:
            run()
        assert [warning.filename for warning in caught] == [__file__]
    assert fit(frame, 2, categorical="odd").n_features_in_ == 2


def test_digits_of_a_categorical_type_are_codes():
    codes = [str(n % 30) for n in range(60)]
    for frame in (
        pd.DataFrame({"zip": codes}, dtype="category"),
        pl.DataFrame({"zip": codes}).cast(pl.Categorical),
    ):
        assert fit(frame, 2).inertia_ == 56
        assert pairwise_distances(frame, metric="gower")[0].sum() == 58


@pytest.mark.parametrize(
    "days",
    [
        lambda n: pd.Timedelta(days=n),
        lambda n: np.timedelta64(n, "D") if n % 2 else np.timedelta64(24 * n, "h"),
        lambda n: np.datetime64(n, "D"),
    ],
)
def test_times_held_as_objects_are_numbers(days):
    rows = [[days(n), "a"] for n in (0, 1, 9, 10)]
    assert adjusted_rand_score(fit(rows, 2).labels_, [0, 0, 1, 1]) == 1
    np.testing.assert_allclose(pairwise_distances(rows, metric="gower")[0], [0, 0.05, 0.45, 0.5])
