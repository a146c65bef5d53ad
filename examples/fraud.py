"""Rank payments by how strange they are, with reasons that a reviewer can check."""

import numpy as np
import pandas as pd

import fastunsup
from fastunsup import plot

random = np.random.default_rng(0)
items = 1 + random.poisson(3, 20_000)
payments = pd.DataFrame(
    {
        "items": items,
        "amount": items * random.normal(20, 3, 20_000),
        "hour": random.normal(14, 3, 20_000).clip(0, 23).round(),
        "km from home": random.gamma(3, 2, 20_000),
    }
)
payments.loc[123, ["amount", "km from home"]] = 900, 75
payments.loc[456, ["items", "amount", "hour"]] = 1, 240, 3

detector = fastunsup.DetectorEnsemble(contamination=0.001, random_state=0).fit(payments)
report = fastunsup.top_anomalies(detector, payments, 5)
print(report)
plot.explanation(report[0]).figure.savefig("fraud.png")
