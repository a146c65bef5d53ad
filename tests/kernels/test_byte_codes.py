import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llvmlite import binding, ir
from numpy.testing import assert_array_equal

from fastunsup_kernels.blocks.copies import first_copies, next_copies
from fastunsup_kernels.blocks.distance.byte_codes import ERROR, central_frame, encode_bytes
from fastunsup_kernels.blocks.distance.placed import placed
from fastunsup_kernels.blocks.distance.scan import one_group, scan
from fastunsup_kernels.blocks.distance.shortlists import NO_ROW, new_shortlists, whole_width
from fastunsup_kernels.neighbors.cells import Cells
from fastunsup_kernels.vector import MAX_BYTE, MAX_BYTE_PAIR, byte_products

from .. import naive
from ..strategies import RANDOM, tables

pytestmark = pytest.mark.any_width
DOUBLES = st.just(np.float64)


def coded(X):
    frame = central_frame(X, float(np.abs(X).max()))
    return encode_bytes(placed(X), frame), frame.scale, np.arange(len(X), dtype=np.int32)


def listed(codes, members, mutual, width, k, bounded=True):
    lists = new_shortlists(np.full(len(codes.words), np.inf), k, width, bounded)
    scan(lists, codes, members, codes, None if mutual else members)
    return lists.entries[:, 1:]


def keys_and_rows(entries):
    return (entries >> 32).astype(np.int32).view(np.float32), entries.astype(np.int32)


@given(tables(rows=(1, 70), dtypes=DOUBLES), st.sampled_from([1, 1e-100, 1e100]), st.booleans())
def test_keys_bound_the_distances_from_below_and_closely(X, scale, mutual):
    codes, unit, rows = coded(X * scale)
    entries = listed(codes, one_group(rows), mutual, whole_width(len(X)), 1)
    keys, found = keys_and_rows(entries[:, : len(X)])
    assert_array_equal(np.sort(found), np.tile(rows, (len(X), 1)))
    true = np.take_along_axis(np.sqrt(naive.squares(X, X)), found, 1) * scale * unit
    errors = codes.terms[:, ERROR]
    lengths = np.linalg.norm(X - np.sort(X, axis=0)[len(X) // 2], axis=1) * scale * unit
    spans = 2 * errors + 2**-9 * lengths + 1e-9
    assert (keys <= true).all()
    assert (true <= keys + spans[:, None] + spans[found]).all()
    assert (errors <= 0.01 * np.sqrt(X.shape[1]) * lengths + 1e-9).all()


@given(st.integers(1, 300), RANDOM)
def test_no_pattern_of_extreme_values_overflows(d, random):
    X = random.choice([-1, -0.32, 0, 0.32, 1], (40, d))
    X = np.vstack([X, -X, np.ones((1, d)), -np.ones((1, d)), np.zeros((90, d))])
    codes, _, rows = coded(X)
    values = codes.words.view(np.int8).astype(int)
    assert np.abs(values).max() <= MAX_BYTE
    assert np.abs(values[:, ::2] + values[:, 1::2]).max() <= MAX_BYTE_PAIR
    rounded = values * codes.terms[:, :1].astype(float)
    entries = listed(codes, one_group(rows), True, whole_width(len(X)), 1, bounded=False)
    keys, found = keys_and_rows(entries[:, : len(X)])
    expected = np.take_along_axis(naive.squares(rounded, rounded), found, 1)
    np.testing.assert_allclose(keys.astype(float) ** 2, expected, atol=1e-5 * expected.max())


@given(tables(rows=(400, 900), dtypes=DOUBLES), st.integers(0, 126))
def test_lists_hold_the_least_keys_among_the_rows_that_meet_either_way_round(X, reach):
    codes, _, rows = coded(X)
    cells = Cells(codes, rows, 40, 0, lambda: None)
    homes = cells.homes(codes, rows, 4, lambda: None)
    members = cells.members(homes, rows, reach)
    levels = np.full((len(X), cells.count), 200)
    np.put_along_axis(levels, homes.cells, homes.levels, 1)
    meetings = sum(np.add.outer(column, column) <= reach for column in levels.T)
    assert members.count_pairs() == meetings.sum()
    some = rows[::16]
    everything = new_shortlists(np.full(len(some), np.inf), 1, whole_width(len(X)), True)
    scan(everything, codes.take(some), one_group(rows[: len(some)]), codes, one_group(rows))
    once, twice = (listed(codes, members, mutual, 16, 1) for mutual in (True, False))
    assert_array_equal(once, twice)
    for i, entries in zip(some, everything.entries[:, 1 : len(X) + 1], strict=True):
        expected = entries[meetings[i, entries & NO_ROW] > 0][:15]
        assert_array_equal(once[i][once[i] & NO_ROW != NO_ROW], expected)


@given(tables())
def test_copies_are_chained_from_the_first(X):
    equal = (X[:, None] == X).all(axis=2) & (np.signbit(X)[:, None] == np.signbit(X)).all(axis=2)
    assert_array_equal(first_copies(X), equal.argmax(axis=1))
    later = np.triu(equal, 1)
    expected = np.where(later.any(axis=1), later.argmax(axis=1), -1)
    assert_array_equal(next_copies(first_copies(X), -1), expected)


def test_llvm_knows_arms_dot_product_by_this_name_and_type():
    module, vector = ir.Module(), ir.VectorType(ir.IntType(32), 4)
    function = ir.Function(module, ir.FunctionType(vector, [vector] * 3), "f")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(byte_products._arm(builder, *function.args))
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    assert "memory(none)" in str(parsed)  # which only an intrinsic that it knows is given
