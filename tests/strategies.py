"""Generated inputs: full of ties and duplicates, in sizes that leave a vector partly full."""

import numpy as np
from hypothesis import strategies as st

DTYPES = st.sampled_from([np.float32, np.float64])
FEATURES = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 17, 33, 70])
RANDOM = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@st.composite
def tables(draw, rows=(1, 70), features=FEATURES, dtypes=DTYPES):
    random, shape = draw(RANDOM), (draw(st.integers(*rows)), draw(features))
    kind = draw(st.sampled_from(["lattice", "normal", "repeated", "far apart", "mostly zero"]))
    X = random.integers(-2, 3, shape) if kind == "lattice" else random.normal(size=shape)
    if kind == "repeated":
        X = X[random.integers(len(X) // 3 + 1, size=len(X))]
    if kind == "far apart":
        X += 3e4 * random.integers(-1, 2, (len(X), 1))
    if kind == "mostly zero":
        X *= random.random(shape) < 0.3
    return X.astype(draw(dtypes))


@st.composite
def pairs(draw, rows=(2, 90), **options):
    X = draw(tables(rows, **options))
    cut = draw(st.integers(1, len(X) - 1))
    return X[:cut], X[cut:]


def fit_for(metric, X):
    """`X` as latitudes and longitudes, if the metric needs them."""
    return np.sin(X[:, [0, -1]]) * np.array([1.5, 3], X.dtype) if metric == "haversine" else X


def tolerance(dtype):
    return 2e-5 if dtype == np.float32 else 1e-11
