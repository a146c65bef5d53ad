"""The tables to which the kept models were fitted. They must never change."""

import numpy as np
import pandas as pd

from ..cases import groups

X = groups(24) + np.arange(96).reshape(24, 4) % 7 / 8
Y = np.array(["low", "mid", "high"])[np.arange(24) % 3]
PARTIAL_Y = np.where(np.arange(24) < 12, Y, None)
COUNTS = X.round()
DISTANCES = np.abs(X[:, None] - X).sum(axis=2)
MIXED = pd.DataFrame(
    {
        "spend": np.where(np.arange(24) == 5, np.nan, X[:, 0]),
        "kind": pd.Categorical(Y, ordered=True),
        "name": Y,
        "visits": pd.array(np.arange(24) % 5, "Int64"),
        "joined": pd.date_range("2020-01-01", periods=24, tz="Europe/Paris"),
        "band": pd.cut(X[:, 1], 3),
    },
    index=[f"row {i}" for i in range(24)],
)
BASKETS = [
    [item for j, item in enumerate(["tea", 7, ("a", 1), 2.5, "jam"]) if (i + 3) >> j & 1]
    for i in range(40)
]
