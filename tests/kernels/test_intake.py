import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastunsup_kernels.blocks.intake import by_rows, is_canonical, standardized, write_columns

from ..strategies import tables


@pytest.mark.parametrize("shape", [(2, 2), (513, 7), (1100, 17), (3, 600)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_become_rows(shape, dtype):
    X = np.asfortranarray(np.random.default_rng(0).random(shape, dtype))
    np.testing.assert_array_equal(by_rows(X), X, strict=True)
    assert by_rows(X).flags.c_contiguous


@given(
    st.lists(st.sets(st.integers(0, 4)), min_size=1),
    st.integers(0, 3),
    st.integers(-1, 6),
    st.integers(0, 99),
)
def test_a_matrix_is_tidy_exactly_if_its_definition_says_so(rows, which, value, place):
    indices = np.array([j for row in rows for j in sorted(row)], np.int32)
    parts = np.ones(len(indices)), indices, np.cumsum([0, *map(len, rows)], dtype=np.int32)
    if which < 3 and len(parts[which]):
        parts[which][place % len(parts[which])] = value
    data, _, starts = parts
    spans = starts[0] == 0 and starts[-1] == len(data) and (np.diff(starts) >= 0).all()
    rising = all(
        (np.diff(row, prepend=-1, append=5) > 0).all() for row in np.split(indices, starts[1:-1])
    )
    assert is_canonical(*parts, (len(rows), 5)) == (spans and rising and data.all())


@given(tables())
def test_standardized_rows_are_numpys(X):
    origin, scale = X.mean(axis=0, dtype=float), np.arange(1.0, X.shape[1] + 1)
    np.testing.assert_array_equal(standardized(X, origin, scale), (X - origin) / scale)


@pytest.mark.parametrize("n", [3, 256, 1100])
@pytest.mark.parametrize("step", [1, -2])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_of_any_type_and_stride_are_written_as_numpy_converts_them(n, step, dtype):
    random = np.random.default_rng(0)
    columns = [
        random.integers(np.iinfo(kind).min, np.iinfo(kind).max, 2 * n, kind)
        for kind in (f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8))
    ]
    columns += [random.normal(size=2 * n).astype(kind) for kind in ("f2", "f4", "f8", ">f8")]
    columns += [random.random(2 * n) < 0.5, np.broadcast_to(7.0, 2 * n)]
    columns += [np.frombuffer(b"\0" + random.random(2 * n).tobytes(), offset=1)]
    columns = [column[::step][:n] for column in columns]
    out = np.zeros((n, len(columns) + 3), dtype)
    expected = out.copy()
    for j, column in enumerate(columns):
        expected[:, 2 + j] = column
    write_columns(columns, out, 2)
    np.testing.assert_array_equal(out, expected)
    with pytest.raises(ValueError, match="do not fit"):
        write_columns(columns, out, 4)
