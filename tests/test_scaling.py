import numpy as np
import pytest
from hypothesis import given

from fastunsup._linalg.scaling import RobustScaler
from fastunsup_kernels.blocks.column_ranges import column_extremes, count_outside
from fastunsup_kernels.runtime import read_only

from .strategies import tables


def scaler_of(column, dtype=float):
    return RobustScaler.fit(read_only(np.asarray(column, dtype)[:, None].copy()))


@pytest.mark.any_width
@given(tables(rows=(1, 1300)))
def test_extremes_and_counts_equal_numpys(X):
    np.testing.assert_array_equal(column_extremes(read_only(X)), [X.min(axis=0), X.max(axis=0)])
    low, high = np.sort(X[[0, -1]], axis=0).astype(float)
    expected = (low > X).sum(axis=0), (high < X).sum(axis=0)
    np.testing.assert_array_equal(count_outside(read_only(X), low, high), expected)


@given(tables(rows=(1, 300)))
def test_the_moments_are_those_of_the_clipped_columns(X):
    scaler = RobustScaler.fit(read_only(X))
    clipped = scaler.clipped(X).astype(float)
    np.testing.assert_array_equal([clipped.min(0), clipped.max(0)], [scaler.low, scaler.high])
    assert (clipped != X).mean(axis=0).max() <= 0.1
    np.testing.assert_allclose(scaler.mean, clipped.mean(axis=0), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(scaler.deviation, clipped.std(axis=0), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("sentinels", [[9999], [-999] * 30, [1e30, 9999, -9999]], ids=str)
@pytest.mark.parametrize("kind", ["normal", "ratings", "counts"])
def test_sentinels_lie_outside_the_range(kind, sentinels):
    random = np.random.default_rng(0)
    column = {
        "normal": random.normal(size=1000),
        "ratings": random.integers(1, 6, 1000),
        "counts": random.poisson(0.3, 1000),
    }[kind]
    scaler = scaler_of(np.append(column, sentinels))
    assert (scaler.low, scaler.high) == (column.min(), column.max())


@pytest.mark.parametrize("kind", ["long tail", "rare flag", "second group"])
def test_what_is_no_sentinel_keeps_its_place(kind):
    random = np.random.default_rng(0)
    column = {
        "long tail": random.lognormal(size=5000),
        "rare flag": np.arange(5000) < 3,
        "second group": random.normal(size=5000) + 1000 * (np.arange(5000) < 500),
    }[kind]
    scaler = scaler_of(column)
    assert not scaler.has_strays
    assert scaler.deviation == pytest.approx(column.std())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("level", [1e-20, 1, -3e20])
def test_the_last_bits_are_no_spread_but_small_steps_are(level, dtype):
    steps = np.arange(100) % 3 * np.finfo(dtype).eps
    assert scaler_of(level * (1 + steps), dtype).deviation == 0
    assert scaler_of(level * (1 + 1000 * steps), dtype).deviation > 0
