import numpy as np
import pytest

from fastunsup_kernels import vector as v
from fastunsup_kernels.blocks.magnitude import largest_magnitude
from fastunsup_kernels.runtime import jit

from ..process import python

both_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])
pytestmark = pytest.mark.any_width


@jit(entry=True)
def transcendentals(x, out):
    for at in range(0, len(x), v.lanes(x)):
        value = v.load_first(x, x, at, len(x) - at)
        for row, result in enumerate((v.exp(value), v.log(value), v.arcsin(value))):
            v.store_lanes(out, row * len(x) + at, result, 0, len(x) - at)


@both_dtypes
def test_exp_log_and_arcsin_are_good_to_a_few_ulp(dtype):
    info, random = np.finfo(dtype), np.random.default_rng(0)
    special = [0, 1, 0.5, -1, np.inf, -np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
    x = np.r_[
        random.random(999),
        random.uniform(-800, 800, 999),
        10 ** random.uniform(-37, 37, 999),
        special,
    ]
    x, out = x.astype(dtype), np.empty((3, len(x)), dtype)
    transcendentals(x, out)
    with np.errstate(all="ignore"):
        expected = [f(x.astype(np.longdouble)).astype(dtype) for f in (np.exp, np.log, np.arcsin)]
    close = {"rtol": 4 * info.eps, "atol": 2 * info.smallest_subnormal}
    np.testing.assert_allclose(out[:2], expected[:2], **close)
    domain = (x >= 0) & (x <= 1)
    np.testing.assert_allclose(out[2, domain], expected[2][domain], **close)


@jit(entry=True)
def lane_facts(x, listed, counts):
    value = v.load(x, 0)
    v.store(counts, 0, v.popcount(value))
    found = v.append_lanes(listed, 1, 100, value > 0)
    return v.lane_sum(value), v.lane_min(value), v.lane_max(value), v.bits(value > 0), found


def test_reductions_masks_and_popcount_match_numpy():
    x = np.random.default_rng(0).integers(-99, 99, v.VECTOR_BYTES // 4, dtype=np.int32)
    listed = np.zeros(2 * len(x), np.int32)
    counts = np.empty_like(x)
    positive = np.flatnonzero(x > 0)
    assert lane_facts(x, listed, counts) == (
        x.sum(),
        x.min(),
        x.max(),
        (2**positive).sum(),
        len(positive) + 1,
    )
    np.testing.assert_array_equal(listed[1 : len(positive) + 1], positive + 100)
    np.testing.assert_array_equal(counts, np.bitwise_count(x.view(np.uint32)))


@both_dtypes
@pytest.mark.parametrize("size", [1, 31, 33, 2**17 + 5])
def test_largest_magnitude_sees_every_position(size, dtype):
    for position in 0, size // 2, size - 1:
        for value, expected in (-7, 7), (np.nan, np.nan), (-np.inf, np.nan):
            x = np.ones((size, 1), dtype)
            x[position] = value
            np.testing.assert_equal(largest_magnitude(x), expected)


_OUT_OF_BOUNDS = """
import numpy as np, pytest
from fastunsup_kernels import vector as v
from fastunsup_kernels.runtime import kernel

@kernel
def touch(block, x, kind, shift):
    value, last = v.splat(x, 0), len(x) - v.lanes(x) + shift
    if kind == 0: v.store(x, 0, v.load(x, last))
    if kind == 1: v.store(x, last, value)
    if kind == 2: v.store(x, 0, v.load_first(x, x, len(x) - 2, 2 + shift))
    if kind == 3: v.store_lanes(x, -2, value, 2 - shift, 3)
    if kind == 4: v.store(x, 0, v.gather(x, v.lane_numbers(x), last))
    if kind == 5: v.scatter(x, v.lane_numbers(x), last, value)
    if kind == 6: x[0] = v.element(x, len(x) - 1 + shift)
    if kind == 7: x[len(x) - 1 + shift] = 0

for kind in range(8):
    touch(4, 1e9, np.zeros(100), kind, 0)
    with pytest.raises(IndexError):
        touch(4, 1e9, np.zeros(100), kind, 1)
"""


def test_bounds_checking_catches_one_element_too_far_on_any_thread():
    python("-c", _OUT_OF_BOUNDS, NUMBA_BOUNDSCHECK="1")
